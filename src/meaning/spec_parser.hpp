// Settings from a document, whether it came from a spec file, the command line or Python's keywords.
#pragma once

#include <functional>

#include "formats/common/document.hpp"
#include "heads/parameters.hpp"

namespace npuio {

/// Reads the label file that `labels` names.
using LabelFileReader = std::function<Labels(const std::string& path)>;

/// The result's first input holds the top-level image keys.
Spec parse_spec(const Document& document, const LabelFileReader& read_label_file);

/// The top-level keys of a spec.
std::vector<std::string_view> list_spec_keys();

}  // namespace npuio
