// The channel order that an RKNN model's settings imply, and Ultralytics' metadata.yaml beside it.
#include "formats/common/ultralytics.hpp"
#include "formats/rknn/rknn.hpp"
#include "tensor/describe.hpp"
#include "tensor/fail.hpp"

namespace npuio::rknn {

void import_meaning(const ModelFiles& files, Model& model) {
  for (TensorDesc& input : model.inputs) {
    const auto channels = input.find_axis('C');
    if (!channels || !input.shape || (*input.shape)[*channels].value != 3) continue;
    // Both toolkits load images as RGB. Toolkit 1 swaps them at run time; toolkit2 only when it calibrates.
    const bool swaps = attribute_or<Shape>(input.vendor, "reorder", {}) == Shape{2, 1, 0};
    ImageMeaning* image = swaps || attribute_or(input.vendor, "rgb2bgr", false) ? as_image(input) : nullptr;
    if (image == nullptr) continue;
    image->channels = stated(ChannelOrder::bgr, Origin::file);
    image->runtime_swaps_channels = swaps;
  }
  constexpr std::string_view kName = "metadata.yaml";
  import_or_warn(model, [&] {
    with_error_context(kName, [&] {
      if (const auto text = read_sidecar_file(files, kName))
        import_ultralytics(parse_vendor_yaml(*text), Origin::side_file, model);
    });
  });
}

}  // namespace npuio::rknn
