// Luxonis NN Archives: config.json beside the model.
#include <algorithm>
#include <map>

#include "formats/common/document.hpp"
#include "formats/common/settings.hpp"
#include "formats/movidius/movidius.hpp"
#include "tensor/describe.hpp"
#include "tensor/fail.hpp"
#include "tensor/text.hpp"

namespace npuio::movidius {
namespace {

constexpr std::string_view kConfigName = "config.json";

Document read_config(const FileTree& tree) {
  return with_error_context(kConfigName, [&] { return parse_json(tree.read_text(std::string(kConfigName))); });
}

void import_preprocessing(const Document& entry, TensorDesc& input) {
  ImageMeaning* image = get_member(entry, "input_type") == "image" ? as_image(input) : nullptr;
  if (image == nullptr) return;
  const Document& steps = get_member(entry, "preprocessing");
  const std::string type = as_string(get_member(steps, "dai_type"));
  if (type.starts_with("RGB") || type.starts_with("BGR")) {
    image->channels = stated(parse_channel_order(type.substr(0, 3)), Origin::side_file);
  } else if (const auto is_reversed = read_boolean_setting(steps, "reverse_channels")) {
    // Luxonis' cameras give BGR.
    image->channels = stated(*is_reversed ? ChannelOrder::rgb : ChannelOrder::bgr, Origin::side_file);
  }
  declare_normalization(input, read_float_settings(steps, "mean"), read_float_settings(steps, "scale"),
                        Origin::side_file);
}

std::optional<Head> find_head(const std::string& parser, const std::string& subtype) {
  if (parser == "ClassificationParser") return Head::classification;
  if (parser == "SegmentationParser") return Head::segmentation;
  if (parser == "SSD") return Head::detection_output;
  if (!parser.starts_with("YOLO")) return std::nullopt;
  if (subtype == "yolov5" || subtype == "yolov7") return Head::yolov5;
  return subtype.starts_with("yolov3") || subtype.starts_with("yolov4") ? std::optional(Head::yolov3) : std::nullopt;
}

void import_head(const Document& entry, HeadMeaning& head) {
  constexpr Origin kOrigin = Origin::side_file;
  const Document& metadata = get_member(entry, "metadata");
  const std::string parser = as_string(get_member(entry, "parser"));
  const std::string subtype = to_lowercase(as_string(get_member(metadata, "subtype")));
  // Luxonis' tools give newer YOLO models a form of their own, which only its name tells from YOLOv5's or YOLOX's.
  if (const auto name = find_head(parser, subtype)) {
    head.name = stated(*name, kOrigin);
  } else {
    head.task = stated(subtype.empty() ? parser : parser + " " + subtype, kOrigin);
  }
  if (get_member(metadata, "classes").is_array())
    head.labels = stated(as_strings(get_member(metadata, "classes")), kOrigin);
  if (const auto count = read_integer_setting(metadata, "n_classes")) head.classes = stated(*count, kOrigin);
  if (const auto value = read_float_setting(metadata, "conf_threshold")) head.threshold = stated(*value, kOrigin);
  if (const auto value = read_float_setting(metadata, "iou_threshold")) head.iou = stated(*value, kOrigin);
  if (const auto is_softmax = read_boolean_setting(metadata, "is_softmax"))
    head.scores = stated(*is_softmax ? ScoreKind::probabilities : ScoreKind::logits, kOrigin);
  std::vector<std::vector<float>> anchors;
  for (const Document* map : as_items(get_member(metadata, "anchors"))) {
    auto& sizes = anchors.emplace_back();
    for (const Document* pair : as_items(*map))
      std::ranges::copy(read_float_settings({{"anchors", *pair}}, "anchors"), std::back_inserter(sizes));
  }
  if (!anchors.empty()) head.anchors = stated(std::move(anchors), kOrigin);
}

void apply_entries(const Document& entries, std::vector<TensorDesc>& tensors, std::vector<std::string>& conflicts) {
  std::map<std::string, const Document*> by_name;
  for (const Document* entry : as_items(entries)) by_name[as_string(get_member(*entry, "name"))] = entry;
  for (auto& desc : tensors) {
    if (!by_name.contains(desc.name)) continue;
    const Document& entry = *by_name[desc.name];
    // The blob is the authority on types: archives declare the source model's.
    desc.source_dtype = find_dtype(as_string(get_member(entry, "dtype")));
    const Shape declared = as_integers(get_member(entry, "shape"));
    if (!declared.empty() && desc.has_fixed_shape() && !std::ranges::is_permutation(declared, desc.fixed_shape())) {
      conflicts.push_back(fmt::format("config.json gives '{}' the shape {}, but the model {}", desc.name,
                                      to_string(declared), to_string(desc.shape)));
    }
    TensorDesc lettered = desc;
    lettered.axes = as_string(get_member(entry, "layout"));
    const bool has_image_axes = std::ranges::is_permutation(lettered.axes, std::string_view("NCHW"));
    if (desc.axes.empty() && has_image_axes && desc.shape && desc.shape->size() == 4 && allows_shape(desc, declared)) {
      desc = std::move(lettered);
    }
    import_preprocessing(entry, desc);
  }
}

}  // namespace

std::optional<std::string> find_archived_model(const FileTree& tree) {
  if (!tree.has(std::string(kConfigName))) return std::nullopt;
  const std::string path = as_string(get_by_path(read_config(tree), "model/metadata/path"));
  if (path.empty()) return std::nullopt;
  auto member = tree.resolve("", path);
  if (!member) fail("config.json names the model '{}', which is not inside the archive; pack the archive again", path);
  return member;
}

void apply_archive_config(const FileTree& tree, Model& model) {
  const Document config = read_config(tree);
  apply_entries(get_by_path(config, "model/inputs"), model.inputs, model.conflicts);
  apply_entries(get_by_path(config, "model/outputs"), model.outputs, model.conflicts);
  if (const auto heads = as_items(get_by_path(config, "model/heads")); !heads.empty())
    import_head(*heads[0], model.head);
  model.vendor.emplace_back("nn_archive", as_string(get_by_path(config, "model/metadata/name")));
}

}  // namespace npuio::movidius
