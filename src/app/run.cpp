#include "app/run.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "app/draw.hpp"
#include "app/inputs.hpp"
#include "app/npy.hpp"
#include "app/output_files.hpp"
#include "app/words.hpp"
#include "formats/common/reader.hpp"
#include "tensor/describe.hpp"
#include "tensor/fail.hpp"
#include "tensor/numeric.hpp"

namespace npuio::app {
namespace {

namespace fs = std::filesystem;

struct PendingRequest {
  Input first_input;
  std::optional<Placement> placement;
  std::future<Result> result;
  bool is_decoded = false;
  std::optional<Size> array_size;  ///< of an array for an input whose height or width is dynamic
  std::int64_t array_batch_size = 1;
};

/// Records the size and the batch that an array gives an image input.
void record_array_extents(const TensorDesc& input, const Shape& shape, PendingRequest& request) {
  if (!input.image || !input.shape || shape.size() != input.axes.size()) return;
  // An array that the input does not allow holds pixels, with channels last.
  const std::string axes = allows_shape(input, shape) || shape.size() != 4 ? input.axes : "NHWC";
  const auto get_extent = [&](char letter) { return input.find_axis(letter) ? shape[axes.find(letter)] : 1; };
  request.array_batch_size = get_extent('N');
  if (!input.has_fixed_shape())
    request.array_size = {numeric_cast<int>(get_extent('H')), numeric_cast<int>(get_extent('W'))};
}

/// A list for the whole batch has no rows for the last images if nothing was found in them.
std::int64_t count_items(const Decoder& decoder, std::span<const Value> outputs, std::int64_t input_batch_size) {
  const auto has_image_column = [](const TensorDesc& desc) { return desc.meaning && desc.meaning->has(Field::image); };
  const std::int64_t count = decoder.batch(outputs);
  return std::ranges::any_of(decoder.outputs(), has_image_column) ? std::max(count, input_batch_size) : count;
}

class RunCommand {
 public:
  explicit RunCommand(const RunOptions& options)
      : options_(options),
        input_paths_(expand_directories(options.inputs)),
        session_(options.model, options.session),
        input_count_(session_.get_inputs().size()),
        request_count_(count_input_sets(session_.native().inputs, input_paths_.size())),
        preprocessors_(input_count_) {
    const Model& model = session_.model();
    require_supported_head(model, options.results);
    const auto native_size = image_size(session_.native().inputs);
    decoder_ = create_decoder(model, session_.native().outputs, native_size ? native_size : image_size(model.inputs),
                              options.results, options.session.on_warning);
    if (options.drawing_path && !decoder_) fail("there is nothing to draw, since the outputs are not decoded");
    result_.backend = session_.backend();
    result_.input_count = input_count_;
    if (decoder_) result_.head = decoder_->head();
  }

  RunResult execute() {
    // The next image is read while the workers run.
    std::deque<PendingRequest> pending;
    std::size_t started_count = 0;
    for (std::size_t done_count = 0; done_count < request_count_; ++done_count) {
      while (started_count < request_count_ && std::ssize(pending) <= session_.workers())
        pending.push_back(start_request(started_count++));
      report_progress(options_.on_progress, static_cast<std::int64_t>(done_count),
                      static_cast<std::int64_t>(request_count_));
      with_error_context(pending.front().first_input.name, [&] { finish_request(pending.front()); });
      pending.pop_front();
    }
    result_.written_files = output_files_.commit();
    return std::move(result_);
  }

 private:
  /// The image of a one-input model is written directly into the device's buffer. Others go through the feed.
  [[nodiscard]] TensorDesc get_image_input(std::size_t input_index) const {
    if (input_count_ > 1) return session_.get_inputs()[input_index].desc;
    const TensorDesc& desc = session_.native().inputs[0];
    if (desc.memory) return desc;
    for (const Interface& shape_set : session_.model().shape_sets) {
      if (!image_size(desc) || image_size(desc) == image_size(shape_set.inputs)) return shape_set.inputs[0];
    }
    return desc;
  }

  const Preprocessor& get_preprocessor(std::size_t input_index) {
    auto& preprocessor = preprocessors_[input_index];
    if (!preprocessor) {
      TensorDesc desc = get_image_input(input_index);
      as_image(desc);  // an input of one channel needs a normalization too, once it is given an image
      with_error_context(session_.model().name, [&] { preprocessor.emplace(desc); });
      result_.image_inputs.push_back(as_used(desc));
    }
    return *preprocessor;
  }

  PendingRequest start_request(std::size_t request_index) {
    PendingRequest request;
    Feed feed;
    for (std::size_t input_index = 0; input_index < input_count_; ++input_index) {
      Input input = load_input(input_paths_[(request_index * input_count_) + input_index]);
      const TensorDesc& desc = session_.get_inputs()[input_index].desc;
      const auto frame = get_frame(input, desc);
      if (frame && input_count_ == 1) {
        request.is_decoded = decoder_ && !options_.results.output_directory;
        request.result =
            session_.submit({*frame, std::nullopt, request.is_decoded ? decoder_ : std::nullopt}, get_preprocessor(0));
      } else if (frame) {
        const Preprocessor& preprocessor = get_preprocessor(input_index);
        const Value tensor = Value::allocate(desc.dtype, preprocessor.desc().fixed_shape());
        const Placement placement = preprocessor(*frame, tensor.bytes());
        feed.emplace_back(desc.name, tensor);
        if (!request.placement) request.placement = placement;
      } else {
        if (input_index == 0) record_array_extents(desc, input.array.shape, request);
        const bool are_pixels = input.array.dtype == DType::uint8 && !allows_shape(desc, input.array.shape);
        feed.emplace_back(desc.name, are_pixels ? input.array : convert_dtype(input.array, desc.dtype));
      }
      if (input_index == 0) request.first_input = std::move(input);
    }
    if (!feed.empty())
      request.result = with_error_context(request.first_input.name, [&] { return session_.run_async({}, feed); });
    // Only a drawing needs the pixels later.
    if (!options_.drawing_path) request.first_input = {request.first_input.name};
    return request;
  }

  void finish_request(PendingRequest& request) {
    Result result = request.result.get();
    if (result.placement.input != Size{}) request.placement = result.placement;
    const std::string& name = request.first_input.name;
    const std::string stem = fs::path(name).stem().string();
    std::vector<TensorDesc> descs;
    for (const NodeArg& node : session_.get_outputs()) descs.push_back(node.desc);
    if (options_.results.output_directory) save_outputs(descs, result.outputs, stem);
    if (!decoder_) {
      result_.frames.push_back({name, summarize_outputs(descs, result.outputs)});
      return;
    }
    const Decoder decoder = request.array_size ? decoder_->rebound(decoder_->outputs(), request.array_size) : *decoder_;
    if (!request.is_decoded) result.found = decoder(result.outputs, request.placement);
    result_.frames.push_back({name, make_decoded_frame(result.found, decoder)});
    // An array, unlike an image, may fill a whole batch.
    const std::int64_t item_count =
        request.placement ? 1 : count_items(decoder, result.outputs, request.array_batch_size);
    for (std::int64_t item = 1; item < item_count; ++item) {
      const Found found = decoder(result.outputs, std::nullopt, item);
      result_.frames.push_back({fmt::format("{}, item {}", name, item), make_decoded_frame(found, decoder)});
    }
    if (options_.drawing_path) save_drawing(request, result.found, stem);
  }

  void save_outputs(std::span<const TensorDesc> descs, std::span<const Value> outputs, const std::string& stem) {
    for (std::size_t index = 0; index < descs.size(); ++index) {
      const TensorDesc& desc = descs[index];
      // NumPy has no bfloat16.
      const Value array = convert_dtype(outputs[index], desc.dtype == DType::bfloat16 ? DType::float32 : desc.dtype);
      if (!is_convertible(array.dtype)) continue;
      const std::string name = request_count_ == 1 ? desc.name : stem + "." + desc.name;
      const auto file =
          output_files_.create(output_files_.make_safe_path(*options_.results.output_directory, name, ".npy"));
      output_files_.append(file, as_bytes(make_npy_header(array.dtype, array.shape)));
      output_files_.append(file, array.bytes());
    }
  }

  void save_drawing(PendingRequest& request, const Found& found, const std::string& stem) {
    std::optional<Image>& image = request.first_input.image;
    if (!image || !request.placement) fail("this is not an image, so there is nothing to draw on");
    draw_results(*image, found, *request.placement, *decoder_);
    const fs::path path = choose_drawing_path(stem);
    output_files_.append(output_files_.create(path), as_bytes(encode_image(*image, path)));
  }

  /// With several images, the requested path is a directory, or a file name to which each image's stem is added.
  fs::path choose_drawing_path(const std::string& stem) {
    const fs::path& requested = *options_.drawing_path;
    std::error_code ignored_error;
    const bool is_directory =
        fs::is_directory(requested, ignored_error) || (request_count_ > 1 && !requested.has_extension());
    fs::path path = requested;
    if (is_directory) {
      path = output_files_.make_safe_path(requested, stem + ".result", ".png");
    } else if (request_count_ > 1) {
      path = output_files_.make_safe_path(requested.parent_path(), requested.stem().string() + "." + stem,
                                          requested.extension().string());
    }
    if (request_count_ == 1 && fs::equivalent(path, input_paths_[0], ignored_error))
      fail("the drawing would overwrite this image; give --draw another path");
    return path;
  }

  const RunOptions& options_;
  std::vector<fs::path> input_paths_;
  InferenceSession session_;
  std::size_t input_count_;
  std::size_t request_count_;
  std::vector<std::optional<Preprocessor>> preprocessors_;
  std::optional<Decoder> decoder_;
  OutputFiles output_files_;
  RunResult result_;
};

}  // namespace

RunResult run_model(const RunOptions& options) { return RunCommand(options).execute(); }

}  // namespace npuio::app
