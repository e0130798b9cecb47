// Label files with one label on each line.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace npuio {

/// `lines` are trimmed. Throws if it is ambiguous whether the number that starts each line is an index.
std::vector<std::string> parse_label_lines(std::vector<std::string_view> lines);

}  // namespace npuio
