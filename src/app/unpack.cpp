#include "app/unpack.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "app/device_tensors.hpp"
#include "app/dumps.hpp"
#include "app/inputs.hpp"
#include "app/npy.hpp"
#include "app/output_files.hpp"
#include "npuio/convert.hpp"
#include "tensor/describe.hpp"
#include "tensor/text.hpp"

namespace npuio::app {
namespace {

/// The values of a softmax add up to 1, unless the dump is misinterpreted.
void check_softmax_sum(const UnpackOptions& options, const TensorDesc& desc, const Value& array) {
  const bool is_distribution = desc.meaning && desc.meaning->role() == "scores" &&
                               to_lowercase(desc.producer).find("softmax") != std::string::npos &&
                               stated_or(desc.meaning->scores, ScoreKind::logits) == ScoreKind::probabilities;
  if (!is_distribution || !desc.meaning->axis) return;
  const Value reals = convert_dtype(array, DType::float32);
  const auto values = reals.as<float>();
  const double row_count = static_cast<double>(values.size()) / static_cast<double>(reals.shape[*desc.meaning->axis]);
  const double mean_sum = std::reduce(values.begin(), values.end(), 0.0) / row_count;
  // There is no lower bound: quantization rounds many small probabilities down to 0, but adds little.
  constexpr double kMaxSum = 1.25;
  if (mean_sum > kMaxSum) {
    options.session.on_warning(
        fmt::format("'{}' comes from a softmax, but its values add up to {:.4g}, not 1; its scale is not what the "
                    "model says, or the dump is not its own",
                    desc.name, mean_sum));
  }
}

std::optional<Decoder> create_dump_decoder(const UnpackOptions& options, const Model& model, const Interface& tensors) {
  if (!has_head_information(model)) return std::nullopt;
  // A subgraph's outputs are the head's only if they carry its meaning.
  const auto has_meaning = [](const TensorDesc& desc) { return desc.meaning.has_value(); };
  if (model.head.name && std::ranges::none_of(tensors.outputs, has_meaning)) return std::nullopt;
  const auto input_size = image_size(tensors.inputs) ? image_size(tensors.inputs) : image_size(model.inputs);
  return create_decoder(model, tensors.outputs, input_size, options.results, options.session.on_warning);
}

/// Creates one file for each output, numbered as the outputs are. Several frames are stacked on a new first axis.
void create_array_files(const Dumps& dumps, const std::filesystem::path& directory, OutputFiles& output_files) {
  for (const TensorDesc& desc : dumps.get_descs()) {
    Shape shape = desc.fixed_shape();
    if (dumps.get_frame_count() > 1) shape.insert(shape.begin(), dumps.get_frame_count());
    const auto file = output_files.create(output_files.make_safe_path(directory, desc.name, ".npy"));
    output_files.append(file, as_bytes(make_npy_header(desc.as_real().dtype, shape)));
  }
}

}  // namespace

UnpackResult unpack_dumps(const UnpackOptions& options) {
  const Model model = load(options.model, options.session.load);
  warn_of_conflicts(model, options.session.on_warning);
  require_supported_head(model, options.results);
  const Interface tensors = select_device_tensors(model, options.session, options.shape_set);
  Dumps dumps(tensors.outputs, std::vector<DumpData>(options.dumps.begin(), options.dumps.end()), options.dump_form);
  if (dumps.were_reordered())
    options.session.on_warning("the dumps are not in the outputs' order; they were matched by their sizes");
  UnpackResult result{.dump_form = std::string(dumps.get_form()), .dump_frame_count = dumps.get_frame_count()};
  auto decoder = create_dump_decoder(options, model, tensors);
  if (decoder) {
    result.head = decoder->head();
    decoder = decoder->rebound(dumps.get_descs());
  }

  std::vector<Converter> converters;
  std::vector<Value> arrays;
  for (const TensorDesc& desc : dumps.get_descs()) {
    const TensorDesc real = desc.as_real();
    converters.emplace_back(desc, real);
    arrays.push_back(Value::allocate(real.dtype, real.fixed_shape()));
  }
  const auto& output_directory = options.results.output_directory;
  OutputFiles output_files;
  if (output_directory) create_array_files(dumps, *output_directory, output_files);

  for (std::int64_t frame = 0; frame < dumps.get_frame_count(); ++frame) {
    report_progress(options.on_progress, frame, dumps.get_frame_count());
    const auto buffers = dumps.read_frame(frame);
    const bool needs_arrays = output_directory || !decoder || frame == 0;
    for (std::size_t index = 0; needs_arrays && index < buffers.size(); ++index) {
      converters[index](buffers[index], arrays[index].bytes());
      if (output_directory) output_files.append(index, arrays[index].bytes());
      if (frame == 0) check_softmax_sum(options, tensors.outputs[index], arrays[index]);
    }
    const auto get_next_name = [&] { return fmt::format("frame {}", result.frames.size()); };
    if (!decoder) result.frames.push_back({get_next_name(), summarize_outputs(dumps.get_descs(), arrays)});
    const std::int64_t item_count = decoder ? decoder->batch(buffers) : 0;
    for (std::int64_t item = 0; item < item_count; ++item) {
      const Found found = (*decoder)(buffers, std::nullopt, item);
      result.frames.push_back({get_next_name(), make_decoded_frame(found, *decoder)});
    }
  }
  result.written_files = output_files.commit();
  return result;
}

}  // namespace npuio::app
