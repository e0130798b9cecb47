// NAME.prototxt, which the Vitis AI Library reads from beside NAME.xmodel.
#include <algorithm>
#include <numeric>

#include "formats/common/document.hpp"
#include "formats/common/settings.hpp"
#include "formats/xmodel/xmodel.hpp"
#include "tensor/fail.hpp"

namespace npuio::xmodel {
namespace {

constexpr Origin kOrigin = Origin::side_file;

void import_input(const Document& config, TensorDesc& input) {
  ImageMeaning* image = as_image(input);
  const auto kernels = as_items(get_member(config, "kernel"));
  if (image == nullptr || kernels.empty()) return;
  // The library's YOLO classes feed RGB, and most others the BGR that OpenCV reads.
  const std::string order = as_string(get_member(config, "order_type"));
  const bool is_rgb = order.empty() ? as_string(get_member(config, "model_type")).starts_with("YOLO") : order == "RGB";
  image->channels = stated(is_rgb ? ChannelOrder::rgb : ChannelOrder::bgr, order.empty() ? Origin::inferred : kOrigin);
  const auto in_tensor_order = [&](std::string_view key) {
    std::vector<float> values = read_float_settings(*kernels[0], key);  // blue, green, red
    if (is_rgb) std::ranges::reverse(values);
    return values;
  };
  declare_normalization(input, in_tensor_order("mean"), reciprocals(in_tensor_order("scale")), kOrigin);
}

/// Files list the maps' anchors in either order; the smallest belong to the finest map.
std::vector<std::vector<float>> read_anchors(const Document& parameters) {
  const std::vector<float> sizes = read_float_settings(parameters, "biases");
  const std::int64_t pairs = read_integer_setting(parameters, "anchorCnt").value_or(0);
  if (pairs < 1 || pairs > std::ssize(sizes) || std::ssize(sizes) % (2 * pairs) != 0) return {};
  std::vector<std::vector<float>> maps;
  for (auto first = sizes.begin(); first != sizes.end(); first += 2 * pairs)
    maps.emplace_back(first, first + (2 * pairs));
  std::ranges::stable_sort(maps, {}, [](const auto& map) { return std::accumulate(map.begin(), map.end(), 0.0); });
  return maps;
}

void import_yolo(const Document& parameters, Head name, HeadMeaning& head) {
  if (parameters.is_null()) return;
  head.name = stated(name, kOrigin);
  head.scores = stated(ScoreKind::logits, kOrigin);
  if (const auto classes = read_integer_setting(parameters, "num_classes")) head.classes = stated(*classes, kOrigin);
  if (auto anchors = read_anchors(parameters); !anchors.empty() && name != Head::yolox)
    head.anchors = stated(std::move(anchors), kOrigin);
  for (const auto& [key, fact] :
       {std::pair("conf_threshold", &head.threshold), {"conf_thresh", &head.threshold}, {"nms_threshold", &head.iou}}) {
    if (const auto values = read_float_settings(parameters, key); !values.empty()) *fact = stated(values[0], kOrigin);
  }
}

void import_head(const Document& config, HeadMeaning& head) {
  const std::string type = as_string(get_member(config, "model_type"));
  if (type == "CLASSIFICATION") head.name = stated(Head::classification, kOrigin);
  if (type == "SEGMENTATION") head.name = stated(Head::segmentation, kOrigin);
  const std::string variant = as_string(get_by_path(config, "yolo_v3_param/type"));
  const Head older = variant == "YOLOV5" || variant == "YOLOV4_CSP" ? Head::yolov5 : Head::yolov3;
  import_yolo(get_member(config, "yolo_v3_param"), variant == "YOLOX_NANO" ? Head::yolox : older, head);
  import_yolo(get_by_path(config, "yolo_v5_param/yolo_param"), Head::yolov5, head);
  import_yolo(get_member(config, "yolo_v8_param"), Head::yolov8, head);
  if (!type.empty() && !head.name) head.task = stated(type, kOrigin);
}

}  // namespace

void import_meaning(const ModelFiles& files, Model& model) {
  const std::string name = std::filesystem::path(files.file).stem().string() + ".prototxt";
  with_error_context(name, [&] {
    const auto text = read_sidecar_file(files, name);
    if (!text) return;
    const Document config = get_member(parse_prototxt(*text), "model");
    for (auto& input : model.inputs) import_input(config, input);
    import_head(config, model.head);
  });
}

}  // namespace npuio::xmodel
