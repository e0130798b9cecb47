// Keyword arguments that stand for a spec file's keys.
#include <algorithm>

#include "keywords.hpp"
#include "meaning/spec_parser.hpp"
#include "tensor/limits.hpp"

namespace npuio::python {
namespace {

/// A keyword's value as a spec file would hold it.
Document to_document(nb::handle value, std::string_view keyword, std::uint64_t depth) {  // NOLINT(misc-no-recursion)
  limits::kNesting.check(depth);
  if (value.is_none()) return {};
  if (nb::isinstance<nb::bool_>(value)) return nb::cast<bool>(value);
  if (std::int64_t integer = 0; nb::isinstance<nb::int_>(value) && nb::try_cast(value, integer)) return integer;
  if (nb::isinstance<nb::float_>(value)) return nb::cast<double>(value);
  if (std::filesystem::path text; nb::try_cast(value, text)) return text.string();
  if (nb::hasattr(value, "tolist")) return to_document(value.attr("tolist")(), keyword, depth + 1);
  if (nb::isinstance<nb::dict>(value)) {
    Document map = Document::object();
    for (const auto& [key, item] : nb::borrow<nb::dict>(value))
      map[nb::str(key).c_str()] = to_document(item, keyword, depth + 1);
    return map;
  }
  if (!nb::isinstance<nb::sequence>(value)) throw_keyword_type_error(keyword, value);
  Document list = Document::array();
  for (const nb::handle item : value) list.push_back(to_document(item, keyword, depth + 1));
  return list;
}

/// Takes `keys` from the keywords, and rejects any others.
Spec take_spec(Keywords& keywords, const std::vector<std::string_view>& keys) {
  Document document = Document::object();
  for (const std::string_view key : keys) {
    if (const auto value = keywords.take<Any>(key)) document[std::string(key)] = to_document(*value, key, 1);
  }
  keywords.reject_unknown_keys();
  return parse_spec(document, read_labels);
}

}  // namespace

HeadMeaning head_from(const nb::dict& stated) {
  std::vector<std::string_view> keys;
  for_each_parameter_of<HeadMeaning>([&](const ParameterSpec& parameter, auto /*member*/) {
    if (parameter.scope != ParameterScope::read_only) keys.push_back(parameter.key);
  });
  Keywords keywords(stated);
  return take_spec(keywords, keys).head;
}

LoadOptions load_options_from(const nb::dict& stated) {
  Keywords keywords(stated);
  LoadOptions options;
  options.spec = keywords.take<std::filesystem::path>("spec");
  options.overrides = take_spec(keywords, list_spec_keys());
  return options;
}

}  // namespace npuio::python
