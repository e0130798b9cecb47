// The table of heads. Its order is only that in which a question lists its candidates.
#include <algorithm>

#include "heads/head_descriptor.hpp"
#include "tensor/enum_names.hpp"

namespace npuio {
namespace heads {

// Each row names the namespace in which the head's own file defines make_descriptor().
#define NPUIO_HEAD_TABLE(ROW) \
  ROW(classification)         \
  ROW(segmentation)           \
  ROW(yolov5)                 \
  ROW(yolov3)                 \
  ROW(yolox)                  \
  ROW(yolov8)                 \
  ROW(end2end)                \
  ROW(tflite_ssd)             \
  ROW(detection_output)       \
  ROW(ncsdk_ssd)              \
  ROW(mmdet)                  \
  ROW(tidl_native)            \
  ROW(boxes)                  \
  ROW(detr)                   \
  ROW(yolo_nas)               \
  ROW(yolov7_end2end)         \
  ROW(boxes_by_class)         \
  ROW(yunet)                  \
  ROW(scrfd)                  \
  ROW(retinaface)             \
  ROW(blazeface)              \
  ROW(movenet)                \
  ROW(landmarks)              \
  ROW(fomo)                   \
  ROW(dbnet)                  \
  ROW(ctc)

#define NPUIO_DECLARE_HEAD(name)    \
  namespace name {                  \
  HeadDescriptor make_descriptor(); \
  }
#define NPUIO_DESCRIBE_HEAD(name) name::make_descriptor(),

NPUIO_HEAD_TABLE(NPUIO_DECLARE_HEAD)

std::span<const HeadDescriptor> get_head_descriptors() {
  static const std::vector<HeadDescriptor> descriptors = {NPUIO_HEAD_TABLE(NPUIO_DESCRIBE_HEAD)};
  return descriptors;
}

const HeadDescriptor& get_head_descriptor(Head head) {
  const auto descriptors = get_head_descriptors();
  const auto found = std::ranges::find(descriptors, head, &HeadDescriptor::head);
  if (found == descriptors.end()) fail("there is no head with the number {}", static_cast<int>(head));
  return *found;
}

}  // namespace heads

Head parse_head(std::string_view name) {
  for (const heads::HeadDescriptor& descriptor : heads::get_head_descriptors()) {
    if (std::ranges::count(descriptor.aliases, to_lowercase(name)) > 0) return descriptor.head;
  }
  return parse_enum<Head>(name, "head");
}

}  // namespace npuio
