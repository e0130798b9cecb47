#pragma once

#include "formats/common/reader.hpp"

namespace npuio::tflite {

bool recognises(const Source& source);
Model read(const ModelFiles& files);

}  // namespace npuio::tflite
