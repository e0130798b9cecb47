#include "formats/common/ultralytics.hpp"

#include <map>

#include "formats/common/labels.hpp"
#include "formats/common/reader.hpp"
#include "formats/common/settings.hpp"
#include "tensor/describe.hpp"
#include "tensor/numeric.hpp"
#include "tensor/text.hpp"

namespace npuio {
namespace {

bool is_rtdetr(const Document& metadata) {
  return get_member(metadata, "head") == "RTDETRDecoder" ||
         to_lowercase(as_string(get_member(metadata, "description"))).find("rtdetr") != std::string::npos;
}

/// No key declares these; every model of that exporter is trained with them.
void import_ultralytics_input(const Document& metadata, Origin origin, TensorDesc& input) {
  ImageMeaning* image = as_image(input);
  if (image == nullptr) return;
  const Shape size = read_integer_settings(metadata, "imgsz");
  if (!size.empty()) {
    const Size declared{numeric_cast<int>(size.front()), numeric_cast<int>(size.back())};
    const Size actual = image_size(input).value_or(declared);
    if (actual != declared && origin == Origin::side_file) {
      fail("it is for a {}x{} input, and this model's is {}x{}", declared.width, declared.height, actual.width,
           actual.height);
    }
    if (!image_size(input)) image->size = stated(declared, origin);
  }
  image->channels = stated(ChannelOrder::rgb, origin);
  if (get_member(metadata, "task") == "classify") {
    image->fit = stated(Fit::center_crop, origin);
  } else if (is_rtdetr(metadata)) {
    image->fit = stated(Fit::stretch, origin);
  } else {
    image->fit = stated(Fit::letterbox, origin);
    image->pad = stated(std::vector{114}, origin);
  }
  declare_normalization(input, {0}, {255}, origin);
}

/// A sidecar file has one name for every model, so it may be another model's.
void check_task_matches_outputs(const std::string& task, std::int64_t class_count, const Model& model) {
  const TensorDesc& output = model.outputs[0];
  if (task.empty() || !output.has_fixed_shape()) return;
  Shape extents = output.fixed_shape();
  if (!extents.empty()) extents.erase(extents.begin());  // the batch
  std::erase(extents, 1);
  const bool is_one_vector = model.outputs.size() == 1 && extents.size() == 1;
  const bool matches = task == "classify" ? is_one_vector && extents[0] == class_count : !is_one_vector;
  if (!matches) fail("its task '{}' with {} names does not match {}", task, class_count, describe(output));
}

/// Nothing where the outputs have to decide. Older exports do not say whether they are end-to-end.
std::optional<Head> find_box_head(const Document& metadata, const Model& model) {
  if (is_rtdetr(metadata)) return Head::detr;
  const auto is_end2end = read_boolean_setting(metadata, "end2end");
  if (is_end2end.value_or(false) || read_boolean_setting(metadata, "args/nms").value_or(false)) return Head::end2end;
  constexpr std::int64_t kDefaultListLength = 300;
  const auto& shape = model.outputs[0].shape;
  const bool may_be_list = shape && shape->size() == 3 && (*shape)[1].value == kDefaultListLength;
  return may_be_list ? std::nullopt : std::optional(Head::yolov8);
}

}  // namespace

void import_ultralytics(const Document& metadata, Origin origin, Model& model) {
  if (!get_member(metadata, "names").is_structured() || get_member(metadata, "stride").is_null()) return;
  HeadMeaning& head = model.head;
  head.labels =
      stated(with_error_context("names", [&] { return parse_label_document(get_member(metadata, "names")); }), origin);
  head.classes = stated<std::int64_t>(std::ssize(head.labels->value), origin);
  const std::string task = as_string(get_member(metadata, "task"));
  if (origin == Origin::side_file) check_task_matches_outputs(task, head.classes->value, model);
  if (!model.inputs.empty()) import_ultralytics_input(metadata, origin, model.inputs[0]);
  // Not one of Ultralytics' keys: it lets a model with the same outputs declare that its boxes are normalized.
  if (const Document& units = get_member(metadata, "box_units"); !units.is_null())
    head.box_units = stated(with_error_context("box_units", [&] { return parse_box_units(as_string(units)); }), origin);
  if (const Shape points = read_integer_settings(metadata, "kpt_shape"); !points.empty() && task == "pose")
    head.keypoint_count = stated(points[0], origin);

  // YOLOv5's exporter writes no task.
  if (task.empty()) return;
  const std::map<std::string, std::string> box_tasks = {
      {"detect", "detection"}, {"segment", "instance_segmentation"}, {"pose", "pose"}, {"obb", "rotated_detection"}};
  if (task == "classify") {
    head.task = stated(std::string("classification"), origin);
    head.name = stated(Head::classification, origin);
  } else if (box_tasks.contains(task)) {
    head.task = stated(box_tasks.at(task), origin);
    if (const auto name = find_box_head(metadata, model)) head.name = stated(*name, origin);
  } else {
    head.task = stated(task, origin);
  }
}

}  // namespace npuio
