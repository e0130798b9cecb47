// A class, or a score for each class, for each pixel.
#include <algorithm>
#include <map>
#include <numeric>

#include "convert/plan.hpp"
#include "decode/mask.hpp"
#include "decode/scores.hpp"
#include "heads/common/shapes.hpp"
#include "heads/head_descriptor.hpp"
#include "tensor/checked.hpp"
#include "tensor/describe.hpp"
#include "tensor/numeric.hpp"

namespace npuio::heads::segmentation {
namespace {

/// Whether the two axes from `first` on have the input's size.
bool has_size(std::span<const NonUnitAxis> axes, std::size_t first, Size input) {
  return axes[first].extent == input.height && axes[first + 1].extent == input.width;
}

bool has_aspect_ratio(std::span<const NonUnitAxis> axes, std::size_t first, Size input) {
  const auto height = static_cast<double>(axes[first].extent);
  const auto width = static_cast<double>(axes[first + 1].extent);
  return std::min(height, width) > 0 &&
         std::abs((height * input.width) - (width * input.height)) < std::max(input.height, input.width);
}

/// Compilers label every map NCHW, even one that keeps a channels-last source's order, so the shape counts first.
bool are_channels_last(const TensorDesc& desc, std::span<const NonUnitAxis> axes, Size input) {
  if (has_size(axes, 0, input) != has_size(axes, 1, input)) return has_size(axes, 0, input);
  if (has_aspect_ratio(axes, 0, input) != has_aspect_ratio(axes, 1, input)) return has_aspect_ratio(axes, 0, input);
  return desc.axes.empty() ? axes[2].extent < axes[0].extent : desc.axes.back() == 'C';
}

/// Whether anything but the graph calls the output a segmentation.
bool is_described_as_mask(const HeadMatchContext& context) {
  return context.declared.values.labels || is_named_like(context.outputs[0], {"segm", "seg_"});
}

HeadMatches match_class_map(const HeadMatchContext& context, bool has_input_size) {
  const OutputEvidence& evidence = context.evidence[0];
  HeadMatch match{Head::segmentation, {EvidenceLevel::candidate}, {{0, make_meaning({{Field::class_id}})}}};
  const bool is_wide_integer = size_of(context.outputs[0].dtype) > 2;
  if (has_input_size && is_wide_integer)
    match.evidence = {EvidenceLevel::shape, "the output is an integer map of the input's size"};
  if (evidence.last_operator == OperatorKind::arg_max) {
    match.evidence = {EvidenceLevel::graph, "the output is a map from an argmax"};
    match.class_count = evidence.whole.width;
  }
  if (!context.input.is_image) match.evidence = {};
  return {match};
}

/// One score for each pixel. It could as well be depth, edges or text.
HeadMatches match_foreground_map(const HeadMatchContext& context, bool has_input_size) {
  HeadMatch match{Head::segmentation, {}, {{0, make_meaning({{Field::score}})}}};
  match.class_count = stated_or(context.declared.values.classes, 2) == 1 ? 1 : 2;
  // Depth models are often packaged with the task `segmentation`, so that must not confirm an unbounded channel.
  const bool could_be_depth = context.declared.has_task(Task::segmentation) && !context.evidence[0].is_probability();
  if (has_input_size && !could_be_depth) match.evidence = {EvidenceLevel::candidate};
  if (has_input_size && is_described_as_mask(context))
    match.evidence = {EvidenceLevel::convention,
                      "one channel of the input's size has labels or is named as a segmentation"};
  return {match};
}

HeadMatches match_score_maps(const HeadMatchContext& context, std::span<const NonUnitAxis> axes, Size input) {
  const TensorDesc& desc = context.outputs[0];
  const OutputEvidence& evidence = context.evidence[0];
  const bool is_last = are_channels_last(desc, axes, input);
  const NonUnitAxis& channels = axes[is_last ? 2 : 0];
  const std::size_t height_index = is_last ? 0 : 1;
  const std::int64_t class_count = std::max<std::int64_t>(channels.extent, 0);
  HeadMatch match{
      Head::segmentation, {}, {{0, make_meaning({{Field::scores, class_count}}, channels.axis)}}, class_count};
  if (!context.input.is_image) return {match};
  const bool is_dynamic = axes[height_index].extent < 0 && axes[height_index + 1].extent < 0;
  const bool has_input_size = has_size(axes, height_index, input);
  const bool is_softmax = evidence.whole.kind == ValueKind::distribution;
  // A softmax on a coarser grid may mark the centers of objects.
  constexpr int kMaximumStride = 4;
  const bool is_fine =
      has_input_size || is_dynamic ||
      (has_aspect_ratio(axes, height_index, input) && axes[height_index].extent * kMaximumStride >= input.height);
  // Images and flow fields have at most four channels.
  const bool is_upsampled_logits =
      evidence.last_operator == OperatorKind::resize && evidence.whole.kind == ValueKind::linear && class_count > 4;
  if (has_input_size || is_softmax || context.declared.has_task(Task::segmentation))
    match.evidence = {EvidenceLevel::candidate};
  if (has_input_size && is_described_as_mask(context))
    match.evidence = {EvidenceLevel::convention, "a map of the input's size has labels or is named as a segmentation"};
  if ((has_input_size || is_dynamic) && is_upsampled_logits && context.input.input_count == 1)
    match.evidence = {EvidenceLevel::convention, "a convolution's channels are resized to the input's size"};
  if (is_fine && is_softmax) match.evidence = {EvidenceLevel::graph, "the output is a map from a softmax"};
  return {match};
}

HeadMatches match_outputs(const HeadMatchContext& context) {
  const TensorDesc& desc = context.outputs[0];
  if (context.outputs.size() != 1 || !desc.shape || desc.shape->size() > 4) return {};
  const auto axes = get_non_unit_axes(desc);
  const Size input = context.input.size.value_or(Size{});
  if (axes.size() == 3) return match_score_maps(context, axes, input);
  if (axes.size() != 2) return {};
  const bool has_input_size =
      has_size(axes, 0, input) || (axes[0].extent < 0 && axes[1].extent < 0 && context.input.is_image);
  if (desc.shape->size() == 2 && !has_size(axes, 0, input) && !context.declared.values.name) return {};  // a batch
  const bool holds_classes = holds_integers(desc) || context.evidence[0].whole.kind == ValueKind::index;
  return holds_classes ? match_class_map(context, has_input_size) : match_foreground_map(context, has_input_size);
}

/// Fills in the classes of the mask and their fractions of it, largest first.
void count_classes(Found& found) {
  // Neighbors mostly have one class, and go to different counters so that the increments do not depend on each other.
  constexpr std::size_t kCounterCount = 4;
  constexpr std::int32_t kDenseClassCount = 1024;
  std::vector<std::array<std::uint32_t, kCounterCount>> counters(kDenseClassCount);
  std::map<std::int32_t, std::int64_t> cell_counts;
  for (std::size_t cell = 0; const std::int32_t class_index : found.mask) {
    if (class_index >= 0 && class_index < kDenseClassCount) {
      ++counters[class_index][cell++ % kCounterCount];
    } else {
      ++cell_counts[class_index];
    }
  }
  for (std::int32_t class_index = 0; class_index < kDenseClassCount; ++class_index) {
    const auto count = std::reduce(counters[class_index].begin(), counters[class_index].end());
    if (count > 0) cell_counts[class_index] = count;
  }
  for (const auto& entry : cell_counts) found.classes.push_back(entry.first);
  std::ranges::stable_sort(found.classes, std::greater{}, [&](auto index) { return cell_counts[index]; });
  const auto total = static_cast<double>(found.mask.size());
  for (const auto index : found.classes)
    found.scores.push_back(static_cast<float>(static_cast<double>(cell_counts[index]) / total));
}

/// The first cell and the cell count that a range of input pixels covers, along one axis.
std::pair<int, int> to_cell_range(std::int64_t start, std::int64_t length, std::int64_t cell_count,
                                  std::int64_t pixel_count) {
  const auto to_nearest_cell = [&](std::int64_t pixel) {
    return ((2 * pixel * cell_count) + pixel_count) / (2 * pixel_count);
  };
  const std::int64_t first = std::clamp<std::int64_t>(to_nearest_cell(start), 0, cell_count - 1);
  return {first, std::clamp(to_nearest_cell(start + length), first + 1, cell_count) - first};
}

/// Converts one row at a time, so that no unpacked copy of the output is made.
class Segmenter final : public HeadDecoder {
 public:
  explicit Segmenter(const DecoderSetup& setup)
      : output_index_(setup.find_output({Field::scores, Field::score, Field::class_id})) {
    TensorDesc desc = setup.outputs[output_index_];
    const OutputMeaning meaning = desc.meaning.value_or(OutputMeaning{});
    Shape shape = desc.fixed_shape();
    std::vector<int> spatial_axes;
    const bool has_batch = shape.size() > 2;
    for (int axis = has_batch ? 1 : 0; axis < std::ssize(shape); ++axis) {
      if (axis != meaning.axis && shape[axis] != 1) spatial_axes.push_back(axis);
    }
    const bool has_spatial_scales =
        desc.quantization && desc.quantization->axis && desc.quantization->axis != meaning.axis;
    if (spatial_axes.size() != 2 || has_spatial_scales || checked_product(shape) == 0)
      fail("{} is not a map with a height and a width, quantized per tensor or per class", describe(desc));
    const int height_axis = spatial_axes[0];
    const int width_axis = spatial_axes[1];
    size_ = {numeric_cast<int>(shape[height_axis]), numeric_cast<int>(shape[width_axis])};
    if (has_batch) {
      batch_size = shape[0];
      item_address_ = get_axis_address(desc.layout(), 0);
    }
    row_address_ = get_axis_address(desc.layout(), height_axis);
    plane_count_ = meaning.axis ? shape[*meaning.axis] : 1;
    holds_classes_ = meaning.has(Field::class_id);
    threshold_ = setup.declared_threshold.value_or(0.5F);
    threshold_ = decode::to_stored_score(threshold_, stated_or(setup.head.scores, {}));
    if (is_float(desc.dtype) && !holds_classes_) checked_output_ = desc;

    shape[0] = shape[height_axis] = 1;
    desc.shape = to_extents(shape);
    constexpr std::int64_t kValueBytes = sizeof(float);
    plane_stride_ = round_up(size_.width, convert::kMaxVectorBytes) + (convert::kMaxVectorBytes / kValueBytes);
    Shape strides(shape.size(), plane_stride_ * kValueBytes);
    strides[width_axis] = kValueBytes;
    row_plan_ = convert::Plan(
        desc, TensorDesc::strided(shape, holds_classes_ ? DType::int32 : DType::float32, strides, desc.axes), {});
  }

  [[nodiscard]] Found decode(decode::Buffers buffers, const std::optional<Placement>& placement,
                             std::int64_t item) const override {
    const Rect region = placement ? get_covered_cells(*placement) : Rect{0, 0, size_.width, size_.height};
    Found found{.task = Task::segmentation,
                .mask = std::vector<std::int32_t>(std::size_t{1} * region.width * region.height),
                .mask_size = {region.height, region.width}};
    std::vector<float> planes(plane_count_ * plane_stride_);
    const float* values = planes.data() + region.x;
    for (std::int64_t y = 0; y < region.height; ++y) {
      row_plan_.run(buffers[output_index_].data() + item_address_.offset(item) + row_address_.offset(region.y + y),
                    reinterpret_cast<std::byte*>(planes.data()));
      std::int32_t* classes = &found.mask[y * region.width];
      // A NaN in a network reaches every channel of a pixel, so one plane shows it.
      if (checked_output_ && decode::has_nan({values, values + region.width}))
        decode::throw_not_finite(*checked_output_);
      if (holds_classes_) {
        std::memcpy(classes, values, sizeof(std::int32_t) * region.width);
      } else if (plane_count_ == 1) {
        std::transform(values, values + region.width, classes, [&](float value) { return value > threshold_ ? 1 : 0; });
      } else {
        decode::find_best_planes(values, plane_count_, plane_stride_, region.width, classes);
      }
    }
    count_classes(found);
    return found;
  }

 private:
  /// The cells that the frame was resized onto, without letterbox padding.
  [[nodiscard]] Rect get_covered_cells(const Placement& placement) const {
    const Rect& target = placement.target;
    const auto [x, width] = to_cell_range(target.x, target.width, size_.width, placement.input.width);
    const auto [y, height] = to_cell_range(target.y, target.height, size_.height, placement.input.height);
    return {x, y, width, height};
  }

  std::size_t output_index_;
  Size size_;
  AxisAddress item_address_;
  AxisAddress row_address_;
  std::int64_t plane_count_ = 1;
  std::int64_t plane_stride_ = 0;  ///< in floats
  bool holds_classes_ = false;
  float threshold_ = 0;                       ///< for a single plane, the value above which a cell is class 1
  std::optional<TensorDesc> checked_output_;  ///< set if the output can hold a NaN
  convert::Plan row_plan_;
};

std::unique_ptr<HeadDecoder> create_decoder(const DecoderSetup& setup) { return std::make_unique<Segmenter>(setup); }

}  // namespace

HeadDescriptor make_descriptor() {
  return {.head = Head::segmentation,
          .aliases = {"segment"},
          .task = Task::segmentation,
          .match_outputs = match_outputs,
          .create_decoder = create_decoder};
}

}  // namespace npuio::heads::segmentation
