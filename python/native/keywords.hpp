#pragma once

#include <algorithm>

#include "bindings.hpp"
#include "tensor/text.hpp"

namespace npuio::python {

[[noreturn]] inline void throw_keyword_type_error(std::string_view name, nb::handle value) {
  throw nb::type_error(fmt::format("{}= cannot be {}", name, nb::repr(value).c_str()).c_str());
}

/// Keyword arguments that several calls share. None counts as not given.
class Keywords {
 public:
  explicit Keywords(const nb::dict& given) : given_(nb::steal<nb::dict>(PyDict_Copy(given.ptr()))) {}

  /// `name` must outlive this object.
  template <class T>
  std::optional<T> take(std::string_view name) {
    known_.push_back(name);
    const nb::object value = given_.attr("pop")(name, nb::none());
    if (value.is_none()) return std::nullopt;
    T result;
    if (!nb::try_cast(value, result)) throw_keyword_type_error(name, value);
    return result;
  }

  template <class T>
  void read(std::string_view name, T& setting) {
    setting = take<T>(name).value_or(setting);
  }

  [[nodiscard]] const nb::dict& others() const { return given_; }

  void reject_unknown_keys() const {
    if (given_.empty()) return;
    const auto name = nb::cast<std::string>(given_.keys()[0]);
    throw nb::type_error(
        fmt::format("unexpected keyword argument '{}'{}", name, format_suggestion(name, known_)).c_str());
  }

 private:
  nb::dict given_;
  std::vector<std::string_view> known_;
};

}  // namespace npuio::python
