#pragma once

#include "formats/common/document.hpp"
#include "npuio/model.hpp"

namespace npuio {

/// Imports the metadata that Ultralytics' exporter writes. Does nothing if `metadata` is not of that kind.
void import_ultralytics(const Document& metadata, Origin origin, Model& model);

}  // namespace npuio
