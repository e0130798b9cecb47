#pragma once

#include <fmt/format.h>

#include <string_view>

#include "npuio/error.hpp"

namespace npuio {

[[noreturn]] void vfail(fmt::string_view format, fmt::format_args args);

/// Throws an Error. Control characters are escaped, so arguments may come straight from a model.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<const Args&...> format, const Args&... args) {
  vfail(format.get(), fmt::make_format_args(args...));
}

/// Calls `work`, and puts `subject` in front of the message of any Error that it throws.
template <class Work>
decltype(auto) with_error_context(std::string_view subject, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    fail("{}: {}", subject, error.what());
  }
}

}  // namespace npuio
