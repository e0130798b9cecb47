// The public Decoder: resolves the head, and passes checked buffers to that head's decoder.
#include <algorithm>
#include <mutex>

#include "heads/head_descriptor.hpp"
#include "image/frame.hpp"
#include "meaning/class_labels.hpp"
#include "meaning/resolve_head.hpp"
#include "tensor/checked.hpp"
#include "tensor/describe.hpp"
#include "tensor/enum_names.hpp"
#include "tensor/limits.hpp"
#include "tensor/value_layout.hpp"

namespace npuio {

enum class SizeSource : std::uint8_t {
  fixed,
  specified,  ///< the input is dynamic, and the user gave a size for calls that have no placement
  suggested,  ///< the input is dynamic, and at most its metadata has a size, which it need not have run at
};

struct DecoderSettings {
  heads::DeclaredHead declared;
  heads::InputFacts input;
  int top_k;
  std::optional<std::int64_t> batch_size;
  SizeSource size_source = SizeSource::fixed;
};

namespace {

constexpr Limit kOutputElements{(1U << 31U) - 1, "the number of elements in an output that is decoded"};
constexpr float kDefaultThreshold = 0.25F;
constexpr float kDefaultIou = 0.45F;

SizeSource find_size_source(std::span<const TensorDesc> inputs) {
  const auto found = std::ranges::find_if(inputs, [](const TensorDesc& input) { return input.image.has_value(); });
  if (found == inputs.end()) return SizeSource::fixed;
  TensorDesc input = *found;
  const Fact<Size> size = std::exchange(input.image->size, std::nullopt);
  if (image_size(input)) return SizeSource::fixed;
  return size && size->origin == Origin::user ? SizeSource::specified : SizeSource::suggested;
}

/// What was selected stays so. A list of one row, or none, no longer shows its head by its shape.
void pin_resolved_values(const HeadMeaning& resolved, heads::DeclaredHead& declared) {
  if (!resolved.name) return;
  declared.values.name = resolved.name;
  declared.values.task = resolved.task;
  declared.values.classes = resolved.classes;
  declared.values.box_units = resolved.box_units;
  declared.values.scores = resolved.scores;
}

std::vector<std::span<const std::byte>> get_buffers(std::span<const Value> values) {
  std::vector<std::span<const std::byte>> buffers;
  buffers.reserve(values.size());
  for (const Value& value : values) buffers.emplace_back(value.bytes());
  return buffers;
}

template <class T>
void set_default(Fact<T>& fact, T value) {
  if (!fact) fact = stated(value, Origin::generated);
}

void fill_defaults(HeadMeaning& head) {
  set_default(head.threshold, kDefaultThreshold);
  set_default(head.iou, kDefaultIou);
  if (head.name) set_default(head.nms, heads::get_head_descriptor(head.name->value).defaults.nms);
  // Decoding checks this against the values, and throws if they cannot be pixels.
  if (head.task && head.task->value == to_string(Task::detection)) set_default(head.box_units, BoxUnits::pixels);
  for (const float fraction : {head.threshold->value, head.iou->value}) {
    if (!(fraction >= 0 && fraction <= 1))
      fail("the threshold and the IoU must be between 0 and 1, and {} is not", fraction);
  }
}

Shape squeeze(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

/// The descriptor of `output` in the dtype, shape and layout that `value` has.
TensorDesc describe_value(const Value& value, const TensorDesc& output) {
  if (!is_convertible(output.dtype)) return output;
  // A TIDL session gives the source model's rank, which has other axes of extent 1.
  const bool is_reshaped =
      output.has_fixed_shape() && value.strides.empty() && squeeze(output.fixed_shape()) == squeeze(value.shape);
  const bool is_other_integer = is_integer(value.dtype) && value.dtype != output.dtype && output.quantization;
  if ((!allows_shape(output, value.shape) && !is_reshaped) || is_other_integer)
    fail("{} was given as {} {}", describe(output), to_string(value.dtype), to_string(value.shape));
  const TensorDesc stored = is_reshaped ? TensorDesc::dense(output.fixed_shape(), value.dtype) : value.desc();
  TensorDesc desc = output;
  desc.dtype = stored.dtype;
  desc.shape = stored.shape;
  desc.memory = stored.memory;
  if (value.dtype != output.dtype) desc.quantization.reset();
  return desc;
}

void check_placement(const Placement& placement, const std::optional<Size>& input_size) {
  for (const Size size : {placement.frame, placement.input, Size{placement.target.height, placement.target.width}})
    image::check_size(size, "the placement");
  if (input_size && placement.input != *input_size) {
    fail("the placement is for a {}x{} input, and the decoder for {}x{}", placement.input.width, placement.input.height,
         input_size->width, input_size->height);
  }
}

}  // namespace

class Decoder::State {
 public:
  /// `earlier` is the result of an earlier resolution, if that still holds for these outputs.
  State(std::vector<TensorDesc> given_outputs, DecoderSettings given_settings, std::optional<ResolvedHead> earlier = {})
      : outputs(std::move(given_outputs)), settings(std::move(given_settings)) {
    for (const auto& output : outputs) output.validate();
    if (settings.input.size) image::check_size(*settings.input.size, "the input");
    if (settings.top_k < 1) fail("top_k is {}; it must be at least 1", settings.top_k);
    if (settings.batch_size.value_or(1) < 1) fail("batch_size is {}; it must be at least 1", *settings.batch_size);
    resolved = earlier ? std::move(*earlier) : resolve_head(outputs, settings.declared, settings.input);
    assign_meanings(resolved, outputs);
    HeadMeaning& head = resolved.head;
    if (const auto explanation = explain_unsupported_head(head)) fail("{}", *explanation);
    if (!head.questions.empty()) fail("{}", to_string(head.questions.front()));
    const bool is_fixed = std::ranges::all_of(
        outputs, [](const TensorDesc& desc) { return desc.memory.has_value() || !is_convertible(desc.dtype); });
    if (!head.name && is_fixed) {
      fail(
          "npuio does not recognise what the outputs hold; name the head (--head), or specify each output's columns "
          "in a spec file");
    }
    fill_defaults(head);
    labels = labels_by_class(head);
    if (is_fixed) create_head_decoder();
  }

  /// The same head for other descriptors and exactly this input size.
  [[nodiscard]] Decoder rebind(std::vector<TensorDesc> new_outputs, std::optional<Size> input_size) const {
    const auto is_same_tensor = [](const TensorDesc& a, const TensorDesc& b) {
      return a.shape == b.shape && (a.answers_to(b.name) || b.answers_to(a.name));
    };
    DecoderSettings new_settings = settings;
    new_settings.input.size = input_size;
    new_settings.size_source = SizeSource::fixed;
    if (decoder && input_size == settings.input.size && std::ranges::equal(new_outputs, outputs, is_same_tensor))
      return Decoder(std::make_shared<State>(std::move(new_outputs), std::move(new_settings), resolved));
    if (new_outputs.size() != outputs.size()) new_settings.declared = collect_declared(resolved.head, new_outputs);
    pin_resolved_values(resolved.head, new_settings.declared);
    return Decoder(std::make_shared<State>(std::move(new_outputs), std::move(new_settings)));
  }

  /// The size that the model ran at, as far as a call shows it.
  [[nodiscard]] std::optional<Size> get_run_size(const std::optional<Placement>& placement) const {
    const bool is_fixed = settings.size_source == SizeSource::fixed && decoder && settings.input.size;
    if (placement && !is_fixed) return placement->input;
    return settings.size_source == SizeSource::suggested ? std::nullopt : settings.input.size;
  }

  /// The decoder for these arrays, which is cached while their shapes and types stay the same.
  Decoder bind_values(std::span<const Value> values, const std::optional<Placement>& placement) {
    const std::optional<Size> size = get_run_size(placement);
    if (values.size() != outputs.size())
      fail("the decoder reads {} outputs, and {} were given", outputs.size(), values.size());
    const std::scoped_lock lock(mutex_);
    if (!value_decoder_ || value_decoder_->state_->settings.input.size != size ||
        !std::ranges::equal(value_layouts_, values, &ValueLayout::matches)) {
      std::vector<TensorDesc> descs;
      std::vector<ValueLayout> layouts;
      for (const Value& value : values) {
        descs.push_back(describe_value(value, outputs[descs.size()]));
        layouts.push_back(ValueLayout::of(value));
      }
      value_decoder_ = rebind(std::move(descs), size);
      value_layouts_ = std::move(layouts);
    }
    return *value_decoder_;
  }

  /// The decoder for the same buffers at another input size, which is cached likewise.
  Decoder bind_size(std::optional<Size> size) {
    const std::scoped_lock lock(mutex_);
    if (!size_decoder_ || size_decoder_->state_->settings.input.size != size) size_decoder_ = rebind(outputs, size);
    return *size_decoder_;
  }

  void check_buffers(decode::Buffers buffers) const {
    if (buffers.size() != outputs.size())
      fail("the decoder reads {} outputs, and {} buffers were given", outputs.size(), buffers.size());
    if (!decoder)
      fail(
          "the outputs have dynamic shapes, so raw buffers cannot be read; pass arrays, or bind the descriptors first");
    for (std::size_t index = 0; index < buffers.size(); ++index) {
      if (outputs[index].meaning) check_buffer_size(outputs[index], std::ssize(buffers[index]));
    }
  }

  std::vector<TensorDesc> outputs;
  DecoderSettings settings;
  ResolvedHead resolved;
  Labels labels;
  std::unique_ptr<const heads::HeadDecoder> decoder;  ///< null while shapes are dynamic

 private:
  void create_head_decoder() {
    for (const auto& output : outputs) {
      if (output.meaning) kOutputElements.check(checked_product(output.fixed_shape()));
    }
    const HeadMeaning& head = resolved.head;
    heads::DecoderSetup setup{.outputs = outputs,
                              .head = head,
                              .input_size = settings.input.size,
                              .top_k = settings.top_k,
                              .batch_size = settings.batch_size};
    if (const auto& threshold = settings.declared.values.threshold) setup.declared_threshold = threshold->value;
    setup.is_score_kind_known = head.scores && head.scores->origin != Origin::generated;
    decoder = heads::get_head_descriptor(head.name->value).create_decoder(setup);
  }

  std::mutex mutex_;
  std::optional<Decoder> value_decoder_;
  std::vector<ValueLayout> value_layouts_;
  std::optional<Decoder> size_decoder_;
};

Decoder::Decoder(const Model& model, const DecodeOptions& options) {
  HeadMeaning head = model.head;
  overlay(options.head, head);
  DecoderSettings settings{collect_declared(head, model.outputs), collect_input_facts(model.inputs), options.top_k,
                           options.batch_size ? options.batch_size : find_batch_size(model.inputs)};
  if (options.input_size) settings.input.size = options.input_size;
  if (!options.input_size) settings.size_source = find_size_source(model.inputs);
  state_ = with_error_context(model.name, [&] { return std::make_shared<State>(model.outputs, settings); });
}

Decoder::Decoder(std::vector<TensorDesc> outputs, const DecodeOptions& options) {
  DecoderSettings settings{
      collect_declared(options.head, outputs), {.size = options.input_size}, options.top_k, options.batch_size};
  state_ = std::make_shared<State>(std::move(outputs), std::move(settings));
}

Decoder Decoder::rebound(std::vector<TensorDesc> outputs, std::optional<Size> input_size) const {
  return state_->rebind(std::move(outputs), input_size ? input_size : state_->settings.input.size);
}

// NOLINTNEXTLINE(misc-no-recursion): a rebound decoder has a fixed size
Found Decoder::operator()(std::span<const std::span<const std::byte>> buffers,
                          const std::optional<Placement>& placement, std::int64_t item) const {
  const State& state = *state_;
  state.check_buffers(buffers);
  if (state.settings.size_source != SizeSource::fixed)
    return state_->bind_size(state.get_run_size(placement))(buffers, placement, item);
  if (item < 0 || (item >= batch() && !state.decoder->is_batch_open))
    fail("item {} is outside the batch of {}", item, batch());
  if (placement) check_placement(*placement, state.settings.input.size);
  return state.decoder->decode(buffers, placement, item);
}

Found Decoder::operator()(std::span<const Value> values, const std::optional<Placement>& placement,
                          std::int64_t item) const {
  return state_->bind_values(values, placement)(get_buffers(values), placement, item);
}

const std::string& Decoder::label(std::int64_t class_index) const {
  static const std::string none;
  return class_index >= 0 && class_index < std::ssize(state_->labels) ? state_->labels[class_index] : none;
}

const HeadMeaning& Decoder::head() const { return state_->resolved.head; }
const std::vector<TensorDesc>& Decoder::outputs() const { return state_->outputs; }
std::int64_t Decoder::batch() const { return state_->decoder ? state_->decoder->batch_size : 1; }

std::int64_t Decoder::batch(std::span<const std::span<const std::byte>> buffers) const {
  state_->check_buffers(buffers);
  return state_->decoder->count_items(buffers);
}

std::int64_t Decoder::batch(std::span<const Value> values, const std::optional<Placement>& placement) const {
  return state_->bind_values(values, placement).batch(get_buffers(values));
}

std::string_view to_string(Task task) { return magic_enum::enum_name(task); }

}  // namespace npuio
