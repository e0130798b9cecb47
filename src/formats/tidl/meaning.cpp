// What param.yaml, config.yaml, dataset.yaml and the prototxt say about a TIDL model's tensors.
#include <algorithm>
#include <numeric>

#include "formats/common/labels.hpp"
#include "formats/common/settings.hpp"
#include "formats/tidl/coco.hpp"
#include "formats/tidl/sidecar_files.hpp"
#include "formats/tidl/tidl.hpp"
#include "tensor/checked.hpp"
#include "tensor/describe.hpp"
#include "tensor/numeric.hpp"
#include "tensor/text.hpp"

namespace npuio::tidl {
namespace {

constexpr Origin kOrigin = Origin::side_file;

/// Values of TI's `meta_arch_type`.
constexpr int kSsdArchitecture = 3;
constexpr std::array kYoloArchitectures = {6, 8, 9};

/// `path`, or `older_path` if only that has a value.
std::string_view choose_path(const Document& document, std::string_view path, std::string_view older_path) {
  return get_by_path(document, path).is_null() ? older_path : path;
}

void import_fit(const Document& preprocess, ImageMeaning& image) {
  const auto with_pad = as_items(get_member(preprocess, "resize_with_pad"));
  const std::vector<float> resize = read_float_settings(preprocess, "resize");
  const std::vector<float> crop = read_float_settings(preprocess, "crop");
  if (!with_pad.empty() && *with_pad[0] == true) {
    image.fit = stated(*with_pad.back() == "corner" ? Fit::letterbox_corner : Fit::letterbox, kOrigin);
    std::vector<int> pad;
    for (const auto value : read_integer_settings(preprocess, "pad_color")) pad.push_back(numeric_cast<int>(value));
    image.pad = stated(pad.empty() ? std::vector{0} : pad, kOrigin);
  } else if (!resize.empty()) {
    // One number is the length of the shorter side; two are the whole size.
    image.fit = stated(resize.size() == 1 ? Fit::center_crop : Fit::stretch, kOrigin);
    if (!crop.empty() && crop[0] > 0 && crop[0] < resize[0]) image.crop_fraction = stated(crop[0] / resize[0], kOrigin);
  }
}

void import_input(const Document& parameters, TensorDesc& input) {
  ImageMeaning* image = as_image(input);
  if (image == nullptr) return;
  const Document& preprocess = get_member(parameters, "preprocess");
  if (preprocess.is_object())
    image->channels = stated(
        read_boolean_setting(preprocess, "reverse_channels").value_or(false) ? ChannelOrder::bgr : ChannelOrder::rgb,
        kOrigin);
  import_fit(preprocess, *image);
  declare_normalization(
      input, read_float_settings(parameters, choose_path(parameters, "session/input_mean", "preprocess/mean")),
      reciprocals(read_float_settings(parameters, choose_path(parameters, "session/input_scale", "preprocess/scale"))),
      kOrigin);
  if (!input.normalization && read_boolean_setting(parameters, "session/input_optimization").value_or(false)) {
    input.normalization = Normalization{{0}, {1}, AppliedBy::graph, kOrigin};
  }
}

void compare_size(const TensorDesc& input, const Shape& size, std::string_view file, Model& model) {
  const auto actual = image_size(input);
  if (!actual || size.empty() || (size.front() == actual->height && size.back() == actual->width)) return;
  model.conflicts.push_back(fmt::format("{} gives the input size {}x{}, but '{}' is {}x{}", file, size.back(),
                                        size.front(), input.name, actual->width, actual->height));
}

void find_conflicts(const Document& parameters, const Document& architecture, Model& model) {
  if (model.inputs.size() == 1) {
    const TensorDesc& input = model.inputs[0];
    compare_size(input, read_integer_settings(parameters, "preprocess/crop"), "param.yaml or config.yaml", model);
    compare_size(input,
                 as_integers(Document::array(
                     {get_by_path(architecture, "block/in_height"), get_by_path(architecture, "block/in_width")})),
                 "the prototxt", model);
  }
  for (const auto side : {&Interface::inputs, &Interface::outputs}) {
    for (const TensorDesc& desc : model.*side) {
      const auto declared = desc.details.source.shape.value_or(Shape{});
      // TI's detection layer sets the length of its lists itself.
      if (declared.empty() || desc.meaning || !desc.has_fixed_shape() ||
          checked_product(declared) == checked_product(desc.fixed_shape()))
        continue;
      model.conflicts.push_back(
          fmt::format("the source model or param.yaml gives '{}' the shape {}, but the descriptor {}", desc.name,
                      to_string(declared), to_string(desc.shape)));
    }
  }
}

void import_labels(const Artifacts& artifacts, const Document& parameters, HeadMeaning& head) {
  const Document& offset = get_by_path(parameters, "metric/label_offset_pred");
  if (!offset.is_null() && !offset.is_structured())
    head.label_offset = stated(*read_integer_setting(parameters, "metric/label_offset_pred"), kOrigin);
  std::map<std::int64_t, std::int64_t> ids;
  for (const auto& item : offset.items()) {
    const auto index = as_integer(parse_scalar(item.key())).value_or(-1);
    if (offset.is_object() && index >= 0) ids[index] = as_integer(item.value()).value_or(-1);
  }
  std::vector<std::string> labels;
  constexpr std::size_t kCocoClasses = 80;
  if (const auto file = artifacts.find("dataset.yaml")) {
    const Document dataset =
        with_error_context(*file, [&] { return parse_vendor_yaml(artifacts.get_tree().read_text(*file)); });
    for (const Document* category : as_items(get_member(dataset, "categories"))) {
      set_label(labels, read_integer_setting(*category, "id").value_or(std::ssize(labels)),
                as_string(get_member(*category, "name")));
    }
  } else if (const auto list = artifacts.find("labels.txt")) {
    labels = with_error_context(*list, [&] { return parse_labels(artifacts.get_tree().read_text(*list)); });
  } else if (get_by_path(parameters, choose_path(parameters, "input_dataset/name", "input_dataset")) == "coco" &&
             ids.size() >= kCocoClasses) {
    for (const auto name : split(kCocoCategories, ',')) labels.emplace_back(name);
  }
  if (!labels.empty()) head.labels = stated(std::move(labels), kOrigin);
  if (!ids.empty()) head.label_ids = stated(std::move(ids), kOrigin);
}

/// The outputs in the source model's order, which ascending data ids restore where it is not recorded.
std::vector<TensorDesc*> sort_by_source_order(Model& model) {
  std::vector<TensorDesc*> outputs;
  for (auto& output : model.outputs) outputs.push_back(&output);
  std::ranges::stable_sort(outputs, {}, [](const TensorDesc* output) {
    return std::pair(output->details.source.index.value_or(0), output->details.data_id.value_or(0));
  });
  return outputs;
}

/// TI's tools join the outputs side by side and move columns until they read x1, y1, x2, y2, class, score.
/// This undoes that. It returns false if the outputs are not a list of rows.
bool import_columns(const Document& postprocess, std::vector<TensorDesc*> outputs) {
  const auto valid = [](std::int64_t index, std::size_t count) {
    return index >= 0 && static_cast<std::size_t>(index) < count;
  };
  const Shape shuffle = read_integer_settings(postprocess, "shuffle_indices");
  const std::vector<TensorDesc*> unshuffled = outputs;
  if (!shuffle.empty()) outputs.clear();
  for (const auto index : shuffle) {
    if (valid(index, unshuffled.size())) outputs.push_back(unshuffled[index]);
  }
  if (outputs.empty() || outputs.size() > 3 || !std::ranges::all_of(outputs, &TensorDesc::has_fixed_shape))
    return false;
  const Shape first = outputs[0]->fixed_shape();
  constexpr std::int64_t kMaximumColumnCount = 128;
  if (first.size() < 2 || first.back() < 4 || first.back() > kMaximumColumnCount) return false;
  const std::int64_t rows = checked_product(first) / first.back();

  std::vector<std::vector<Column>> columns(outputs.size());
  std::vector<Column*> joined;
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    const std::int64_t elements = checked_product(outputs[index]->fixed_shape());
    if (rows == 0 || elements % rows != 0 || elements / rows > kMaximumColumnCount) return false;
    columns[index].resize(elements / rows);
    for (auto& column : columns[index]) joined.push_back(&column);
  }
  Shape from = read_integer_settings(postprocess, "formatter/src_indices");
  Shape to = read_integer_settings(postprocess, "formatter/dst_indices");
  // Seven columns in this order are EfficientDet's, whose first is unused even where the file does not say so.
  const std::int64_t ignored =
      read_integer_setting(postprocess, "ignore_index").value_or(joined.size() == 7 && from.size() == 6 ? 0 : -1);
  if (valid(ignored, joined.size())) joined.erase(joined.begin() + ignored);
  if (to.empty()) std::ranges::sort(to = from);
  constexpr std::array kCanonical = {Field::x1, Field::y1, Field::x2, Field::y2, Field::class_id, Field::score};
  for (std::int64_t position = 0; position < std::ssize(kCanonical); ++position) {
    const auto moved = static_cast<std::size_t>(std::ranges::find(to, position) - to.begin());
    const std::int64_t source = moved < std::min(from.size(), to.size()) ? from[moved] : position;
    if (!valid(source, joined.size())) return false;
    joined[source]->field = kCanonical[position];
  }
  for (std::size_t index = 0; index < outputs.size(); ++index) outputs[index]->meaning = {columns[index], kOrigin};
  return true;
}

Document read_meta_architecture(const Artifacts& artifacts) {
  for (const auto& file : artifacts.find_all(".prototxt")) {
    if (file.ends_with("_qparams.prototxt")) continue;
    const Document text =
        with_error_context(file, [&] { return parse_prototxt(artifacts.get_tree().read_text(file)); });
    for (const auto& block : text.items()) {
      if (!get_member(block.value(), "detection_output_param").is_null())
        return {{"kind", block.key()}, {"block", block.value()}};
    }
  }
  return {};
}

void import_detection(const Document& parameters, const Document& architecture, Model& model) {
  HeadMeaning& head = model.head;
  const Document& postprocess = get_member(parameters, "postprocess");
  const std::int64_t type =
      as_integer(get_member(get_by_path(parameters, "session/runtime_options"), "object_detection:meta_arch_type"))
          .value_or(-1);
  const bool is_yolo =
      get_member(architecture, "kind") == "tidl_yolo" || std::ranges::count(kYoloArchitectures, type) > 0;
  const auto outputs = sort_by_source_order(model);
  const auto threshold =
      read_float_setting(postprocess, choose_path(postprocess, "detection_threshold", "detection_thr"));
  if (threshold) head.threshold = stated(*threshold, kOrigin);
  if (const auto classes = read_integer_setting(architecture, "block/detection_output_param/num_classes");
      classes && is_yolo) {
    head.classes = stated(*classes, kOrigin);
  }
  if (head.name) return;
  const auto normalized = read_boolean_setting(postprocess, "normalized_detections");
  if (normalized.has_value()) head.box_units = stated(*normalized ? BoxUnits::normalized : BoxUnits::pixels, kOrigin);
  // Directories that users make leave out the formatter although they need it, so TI's own rule comes first.
  const Document score_then_class = {{"formatter", {{"src_indices", {5, 4}}}}};
  const bool is_reformatted = outputs.size() == 1 && outputs[0]->producer == "TIDL_OdOutputReformatLayer" &&
                              outputs[0]->fixed_shape().back() == 6;
  const bool by_rule = (is_yolo && outputs.size() <= 2) || is_reformatted;
  const bool by_recipe = get_member(postprocess, "formatter").is_object() ||
                         (outputs.size() == 3 && (type == kSsdArchitecture || normalized.has_value()));
  if ((by_rule || by_recipe) && import_columns(by_rule ? score_then_class : postprocess, outputs)) {
    head.nms = stated(false, kOrigin);
    if (!head.box_units)
      head.box_units = stated(outputs.size() == 3 ? BoxUnits::normalized : BoxUnits::pixels, Origin::inferred);
  }
}

}  // namespace

void import_descriptor_meaning(const ModelFiles& /*files*/, Model& model) {
  const auto is_float_list = [](const TensorDesc& output) {
    return output.dtype == DType::float32 && output.has_fixed_shape();
  };
  if (!std::ranges::all_of(model.outputs, is_float_list)) return;
  const auto outputs = sort_by_source_order(model);
  const auto elements = [&](std::size_t index) { return checked_product(outputs[index]->fixed_shape()); };
  if (outputs.size() == 4 && elements(0) == 4 * elements(1) && elements(1) == elements(2) && elements(3) == 1) {
    for (std::int64_t index = 0; index < 4; ++index) {
      outputs[index]->details.layer.output_index = index;
      outputs[index]->vendor.emplace_back("producer_output", index);
    }
  }
  // The native detection buffer is a header of five values, then records of seven: one for each of keep_top_k.
  const bool is_flat =
      outputs.size() == 1 && !outputs[0]->fixed_shape().empty() && outputs[0]->fixed_shape().back() == elements(0);
  if (is_flat && elements(0) > 5 &&
      (outputs[0]->producer == "TIDL_DetectionOutputLayer" || (elements(0) - 5) % 70 == 0)) {
    model.head.name = stated(Head::tidl_native, Origin::file);
  }
}

void import_directory_meaning(const Artifacts& artifacts, const Document& parameters, Model& model) {
  for (auto& input : model.inputs) import_input(parameters, input);
  import_labels(artifacts, parameters, model.head);
  const std::string task = as_string(get_member(parameters, "task_type"));
  const bool detects =
      task == "detection" || task == "od" || task == "keypoint_detection" || task == "object_6d_pose_estimation";
  if (!task.empty()) model.head.task = stated(detects ? std::string("detection") : task, kOrigin);
  if (task == "keypoint_detection") model.head.task->value = "pose";
  const Document architecture = read_meta_architecture(artifacts);
  if (detects || task.empty()) {
    import_descriptor_meaning({}, model);
    import_detection(parameters, architecture, model);
  }
  find_conflicts(parameters, architecture, model);
}

}  // namespace npuio::tidl
