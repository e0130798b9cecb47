#include "app/results.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "app/inputs.hpp"
#include "meaning/resolve_head.hpp"
#include "tensor/fail.hpp"

namespace npuio::app {

bool has_head_information(const Model& model) { return model.head.name || !model.head.questions.empty(); }

std::optional<Decoder> create_decoder(const Model& model, std::vector<TensorDesc> outputs,
                                      std::optional<Size> input_size, const ResultOptions& options,
                                      const std::function<void(const std::string&)>& on_warning) {
  if (!has_head_information(model) && options.output_directory) return std::nullopt;
  if (const auto explanation = explain_unsupported_head(model.head)) {
    if (on_warning) on_warning(fmt::format("the outputs are not decoded: {}", *explanation));
    return std::nullopt;
  }
  try {
    return with_error_context(model.name, [&] {
      return Decoder(std::move(outputs), {model.head, input_size, options.top_k, find_batch_size(model.inputs)});
    });
  } catch (const Error& error) {
    const bool has_user_labels = model.head.labels && model.head.labels->origin == Origin::user;
    if (!options.output_directory || has_user_labels)
      fail("{}{}", error.what(), has_head_information(model) ? "" : "; or save the outputs with -o");
    on_warning(fmt::format("the outputs are saved but not decoded: {}", error.what()));
    return std::nullopt;
  }
}

void require_supported_head(const Model& model, const ResultOptions& options) {
  const auto explanation = explain_unsupported_head(model.head);
  if (explanation && !options.output_directory) fail("{}: {}", model.name, *explanation);
}

void warn_of_conflicts(const Model& model, const std::function<void(const std::string&)>& on_warning) {
  for (const std::string& conflict : model.conflicts) on_warning(fmt::format("{}: {}", model.name, conflict));
}

DecodedFrame make_decoded_frame(const Found& found, const Decoder& decoder) {
  DecodedFrame frame{.task = found.task};
  if (found.task == Task::segmentation) frame.mask_size = found.mask_size;
  for (std::size_t index = 0; index < found.classes.size(); ++index) {
    const std::int32_t class_index = found.classes[index];
    ResultEntry entry{.class_index = class_index, .label = decoder.label(class_index), .score = found.scores[index]};
    if (!found.boxes.empty()) entry.box = found.boxes[index];
    if (frame.mask_size) entry.pixel_count = std::ranges::count(found.mask, class_index);
    frame.entries.push_back(std::move(entry));
  }
  return frame;
}

std::vector<OutputSummary> summarize_outputs(std::span<const TensorDesc> descs, std::span<const Value> arrays) {
  std::vector<OutputSummary> summaries;
  for (std::size_t index = 0; index < arrays.size(); ++index) {
    if (!is_convertible(arrays[index].dtype) || arrays[index].bytes().empty()) continue;
    const Value reals = convert_dtype(arrays[index], DType::float32);
    const auto [lowest, highest] = std::ranges::minmax(reals.as<float>());
    summaries.push_back({descs[index].name, reals.shape, lowest, highest});
  }
  return summaries;
}

}  // namespace npuio::app
