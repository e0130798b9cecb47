#pragma once

#include "formats/common/reader.hpp"

namespace npuio::xmodel {

bool recognises(const Source& source);
Model read(const ModelFiles& files);
void import_meaning(const ModelFiles& files, Model& model);

}  // namespace npuio::xmodel
