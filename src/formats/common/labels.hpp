// Class labels, from label files and metadata.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/common/document.hpp"

namespace npuio {

/// Parses one label per line, with or without indices; a JSON or YAML list or map; or a TensorFlow label map (.pbtxt),
/// whose id 1 becomes index 0. A blank line between labels stays as an empty label.
std::vector<std::string> parse_labels(std::string_view text);

/// A list, or a map from index to label. Indices that a map leaves out get empty labels.
std::vector<std::string> parse_label_document(const Document& value);

/// Puts a label at `index`, growing the list up to limits::kLabels.
void set_label(std::vector<std::string>& labels, std::int64_t index, std::string label);

}  // namespace npuio
