// The training conventions that YOLO families share.
#pragma once

#include "heads/head_descriptor.hpp"

namespace npuio::heads {

constexpr InputDefaults kYoloInput{ChannelOrder::rgb, Fit::letterbox, 114, 255};

/// The anchors that were clustered from COCO for YOLOv3, and that YOLOv5 kept.
inline Anchors get_coco_anchors() {
  return {{10, 13, 16, 30, 33, 23}, {30, 61, 62, 45, 59, 119}, {116, 90, 156, 198, 373, 326}};
}

}  // namespace npuio::heads
