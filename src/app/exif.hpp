// The orientation tag of an image's EXIF metadata.
#pragma once

#include "formats/common/source.hpp"

namespace npuio::app {

inline constexpr int kUprightOrientation = 1;

/// `tiff` starts at the TIFF header, "II" or "MM". A missing or corrupt tag gives kUprightOrientation, as in viewers.
int read_exif_orientation(Bytes tiff);

}  // namespace npuio::app
