// The vocabulary in which npuio says what a model's tensors mean.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace npuio {

/// Where a statement about a model comes from.
enum class Origin : std::uint8_t { file, side_file, runtime, user, inferred, generated };

template <class T>
struct Stated {
  T value{};
  Origin origin = Origin::user;
};

/// A value with its origin, or nothing where it is unknown.
template <class T>
using Fact = std::optional<Stated<T>>;

template <class T>
Fact<T> stated(T value, Origin origin = Origin::user) {
  return Stated<T>{std::move(value), origin};
}

template <class T>
T stated_or(const Fact<T>& fact, const std::type_identity_t<T>& fallback) {
  return fact ? fact->value : fallback;
}

struct Size {
  int height = 0;
  int width = 0;
  bool operator==(const Size&) const = default;
};

/// The order of a tensor's color channels. A fourth channel is alpha.
enum class ChannelOrder : std::uint8_t { rgb, bgr };

/// How an image is resized to the model's size.
enum class Fit : std::uint8_t {
  stretch,           ///< fills the input, whatever the aspect ratio
  center_crop,       ///< fills the input and crops the excess
  letterbox,         ///< fits inside the input, centred
  letterbox_corner,  ///< fits inside the input, at the top left
};

/// What an image input expects, beside its normalization.
struct ImageMeaning {
  Fact<ChannelOrder> channels;
  Fact<Fit> fit;
  Fact<std::vector<int>> pad;  ///< pixel value of letterbox padding, for all channels or each
  Fact<float> crop_fraction;   ///< of each side that is kept: 0.875 for "resize to 256, crop to 224"
  Fact<Size> size;             ///< the size to use where height and width are dynamic
  /// The vendor's runtime exchanges the first and third channel of what it is given.
  bool runtime_swaps_channels = false;
};

/// The interpretations of outputs that npuio recognises. docs/spec.md says which of them it decodes.
enum class Head : std::uint8_t {
  classification,
  segmentation,
  yolov3,
  yolov5,
  yolov8,
  yolox,
  end2end,           ///< rows of corners, score and class: YOLOv10, YOLO26, exports with NMS
  tflite_ssd,        ///< TFLite_Detection_PostProcess
  detection_output,  ///< OpenVINO's and Caffe's rows of seven
  ncsdk_ssd,         ///< the same after a row that holds the count
  mmdet,             ///< `dets` and `labels`
  tidl_native,       ///< TI's detection layer with no reformatting
  boxes,             ///< any list whose columns are specified
  detr,              ///< normalized centers and sizes of queries: RT-DETR, D-FINE, RF-DETR
  yolo_nas,          ///< corners and class scores of every cell, in two outputs
  yolov7_end2end,    ///< rows of image index, corners, class and score
  boxes_by_class,    ///< a list for each class, as Hailo's NMS gives
  yunet,
  scrfd,
  retinaface,
  blazeface,  ///< and MediaPipe's palm and person detectors
  movenet,
  landmarks,
  fomo,
  dbnet,
  ctc,
};

enum class BoxUnits : std::uint8_t { pixels, normalized };
enum class ScoreKind : std::uint8_t { probabilities, logits, percent };

enum class Field : std::uint8_t {
  x1,
  y1,
  x2,
  y2,
  cx,
  cy,
  w,
  h,
  left,
  top,
  right,
  bottom,  ///< distances from a cell's centre, or DFL bins for each
  score,
  class_id,
  objectness,
  scores,     ///< one per class
  score_sum,  ///< Rockchip's total of a cell's scores
  image,      ///< index in the batch; a negative one ends the list
  count,      ///< of valid rows
  records,    ///< a header and rows of their own form
  keypoints,  ///< coordinates, perhaps with scores; or a heat map for each point
  angle,
  mask_coefficients,
  mask_prototypes,
  ignore,  ///< stays last
};

struct Column {
  Field field = Field::ignore;
  std::int64_t count = 1;  ///< 0 for all remaining columns
  bool operator==(const Column&) const = default;
};

/// What an output holds.
struct OutputMeaning {
  std::vector<Column> columns;
  Origin origin = Origin::user;
  std::optional<int> axis;  ///< that the columns run along; nothing for a single column
  int repeats = 1;          ///< the columns come this many times, once per anchor
  int stride = 0;           ///< input pixels per cell, if the output is a feature map
  Fact<BoxUnits> box_units;
  Fact<ScoreKind> scores;

  [[nodiscard]] bool has(Field field) const;
  /// Such as "boxes", "scores" or "detections".
  [[nodiscard]] std::string_view role() const;
};

/// An ambiguity that the model does not resolve. npuio does not pick an interpretation.
struct Question {
  std::string about;
  std::vector<std::string> readings;
  std::string remedy;
  /// Empty, or for each of `readings` the lines of a spec file that select it; no lines where no spec does.
  std::vector<std::vector<std::string>> specs;
};

/// The operators that compute a model's outputs.
struct GraphTail;

/// How a model's outputs turn into results.
struct HeadMeaning {
  Fact<std::string> task;  ///< a Task's name once a head is named; until then, what the model's author calls it
  Fact<Head> name;
  Fact<BoxUnits> box_units;
  Fact<ScoreKind> scores;
  Fact<std::int64_t> classes;
  Fact<std::vector<std::vector<float>>>
      anchors;  ///< per feature map, finest first: width, height, width, ... in pixels
  Fact<float> threshold;
  Fact<float> iou;
  Fact<bool> nms;
  Fact<std::vector<std::string>> labels;
  /// These select a class's label, and never change the class that is reported.
  Fact<std::int64_t> label_offset;
  Fact<std::map<std::int64_t, std::int64_t>> label_ids;  ///< class to data-set id
  std::vector<Question> questions;
  Fact<std::int64_t> keypoint_count;            ///< of one object
  std::map<std::string, std::string> evidence;  ///< for each inferred value, by its spec key
  std::shared_ptr<const GraphTail> graph;       ///< null where the format shows no operators
};

std::string_view to_string(Origin origin);
std::string_view to_string(ChannelOrder order);
std::string_view to_string(Fit fit);
std::string_view to_string(Head head);
std::string_view to_string(BoxUnits units);
std::string_view to_string(ScoreKind kind);
std::string_view to_string(Field field);
/// Such as "cx, cy, w, h, 80 scores".
std::string to_string(const std::vector<Column>& columns);
std::string to_string(const Question& question);

ChannelOrder parse_channel_order(std::string_view name);
Fit parse_fit(std::string_view name);
Head parse_head(std::string_view name);
BoxUnits parse_box_units(std::string_view name);
ScoreKind parse_score_kind(std::string_view name);
Field parse_field(std::string_view name);

}  // namespace npuio
