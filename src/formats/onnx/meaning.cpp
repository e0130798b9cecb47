// What an ONNX model's metadata properties say.
#include <algorithm>

#include "formats/common/ultralytics.hpp"
#include "formats/onnx/onnx.hpp"
#include "tensor/limits.hpp"
#include "tensor/text.hpp"

namespace npuio::onnx {
namespace {

/// The Image.* properties hold for the whole model, and their case does not matter.
void import_image_property(const std::string& key, const std::string& value, TensorDesc& input) {
  ImageMeaning* image = key.starts_with("image.") ? as_image(input) : nullptr;
  if (image == nullptr) return;
  if (key == "image.bitmappixelformat" && !value.starts_with("gray")) {
    image->channels = stated(parse_channel_order(value.substr(0, 3)), Origin::file);
  }
  if (key != "image.nominalpixelrange") return;
  constexpr float kVideoStd = 255.0F / 219;
  if (value == "nominalrange_0_255") declare_normalization(input, {0}, {1}, Origin::file);
  if (value == "normalized_0_1") declare_normalization(input, {0}, {255}, Origin::file);
  if (value == "normalized_1_1") declare_normalization(input, {127.5}, {127.5}, Origin::file);
  if (value == "nominalrange_16_235") declare_normalization(input, {-16 * kVideoStd}, {kVideoStd}, Origin::file);
}

/// PaddleOCR's alphabet, or the classes of its layout models, one on each line. A line may itself be a space.
void import_characters(std::string_view text, HeadMeaning& head) {
  if (text.ends_with('\n')) text.remove_suffix(1);
  limits::kLabels.check(std::ranges::count(text, '\n'));
  const std::vector<std::string_view> lines = split(text, '\n');
  if (!lines.empty()) head.labels = stated(std::vector<std::string>(lines.begin(), lines.end()), Origin::file);
}

}  // namespace

void import_meaning(const ModelFiles& /*files*/, Model& model) {
  Document ultralytics = Document::object();
  for (const auto& [key, value] : model.metadata) {
    if (key == "task" || key == "stride" || key == "box_units" || key == "head" || key == "description")
      ultralytics[key] = value;
    const bool is_literal = key == "names" || key == "imgsz" || key == "args" || key == "end2end" || key == "kpt_shape";
    if (is_literal && model.metadata.contains("stride")) ultralytics[key] = parse_python_literal(value);
    if (key == "character") import_characters(value, model.head);
    if (!to_lowercase(key).starts_with("image.")) continue;
    for (auto& input : model.inputs) import_image_property(to_lowercase(key), to_lowercase(value), input);
  }
  import_ultralytics(ultralytics, Origin::file, model);
}

}  // namespace npuio::onnx
