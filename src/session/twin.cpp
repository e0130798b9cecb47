#include "session/twin.hpp"

#include <algorithm>

#include "convert/padding.hpp"
#include "match/match.hpp"
#include "session/port.hpp"
#include "tensor/checked.hpp"
#include "tensor/describe.hpp"
#include "tensor/input_conversion.hpp"
#include "tensor/layout.hpp"
#include "tensor/text.hpp"

namespace npuio::session {
namespace {

using backends::kInputs;
using backends::kOutputs;
using backends::Side;

/// One compiled tensor, or one batch item of it, and the source's tensor that corresponds to it.
struct TensorLink {
  match::Pair pair;
  TensorDesc device;
  std::int64_t item_bytes = 0;  ///< from one batch item to the next
  std::optional<Converter> converter;
  Shape shape;  ///< of the source's tensor, as the converter expects it
};

void check_side(const match::Side& side, std::span<const TensorDesc> source, std::span<const TensorDesc> compiled,
                Side which, const TwinOptions& options) {
  const auto throw_mismatch = [&](const TensorDesc& desc, std::string_view fault) {
    fail(
        "the twin does not match: {} {}; see `npuio diff`, and give the source's names in a spec file (the source has "
        "{})",
        describe(desc), fault, format_quoted_list(get_names(source)));
  };
  if (!side.added.empty()) throw_mismatch(compiled[side.added[0]], "has no counterpart in the source");
  if (which == kInputs && !side.missing.empty())
    throw_mismatch(source[side.missing[0]], "is an input of the source alone");
  for (const auto& pair : side.pairs) {
    if (pair.basis == match::Basis::position && !options.pairs_by_position)
      throw_mismatch(compiled[pair.compiled], "could be one of several in the source");
  }
}

/// How many times the source must run: its batch is fixed, and the compiled model's is a multiple.
std::int64_t count_runs(const Interface& source, const Interface& compiled) {
  if (source.inputs.empty() || compiled.inputs.empty()) return 1;
  const auto& from = source.inputs[0].shape;
  const Shape to = compiled.inputs[0].fixed_shape();
  return from && !to.empty() && from->size() == to.size() && from->front().value == 1 ? to[0] : 1;
}

struct TwinPlan {
  TwinPlan(const Interface& source, const Interface& compiled, const TwinOptions& options) {
    run_count = count_runs(source, compiled);
    Interface item = compiled;
    for (const auto side : {&Interface::inputs, &Interface::outputs}) {
      for (auto& desc : item.*side) {
        const bool is_batched = run_count > 1 && !desc.fixed_shape().empty() && desc.fixed_shape()[0] == run_count;
        if (is_batched) desc = describe_batch_item(desc);
      }
    }
    const match::Pairing pairing = match::pair_tensors(source, item);
    check_side(pairing.inputs, source.inputs, compiled.inputs, kInputs, options);
    check_side(pairing.outputs, source.outputs, compiled.outputs, kOutputs, options);
    for (const Side side : {kInputs, kOutputs}) {
      for (const match::Pair& pair : side == kInputs ? pairing.inputs.pairs : pairing.outputs.pairs) {
        const TensorDesc& whole = backends::get_tensors(compiled, side)[pair.compiled];
        const TensorDesc& device = backends::get_tensors(item, side)[pair.compiled];
        TensorLink& link = links[side].emplace_back(
            TensorLink{pair, device, whole.shape == device.shape ? 0 : get_axis_address(whole.layout(), 0).stride});
        const TensorDesc& source_desc = backends::get_tensors(source, side)[pair.source];
        link.shape = match::to_source_shape(source_desc, device.fixed_shape(), pair);
        if (checked_product(link.shape) != checked_product(device.fixed_shape()))
          fail("twin shape mismatch: compiled {}, source shape {}", describe(whole), to_string(source_desc.shape));
        link.converter = side == kInputs
                             ? make_input_converter(link, source_desc)
                             : Converter(match::describe_as_compiled(source_desc, device.fixed_shape(), pair), device,
                                         {.keep_gaps = true});
        if (side == kOutputs) paddings.emplace_back(whole);
      }
    }
  }

  static Converter make_input_converter(const TensorLink& link, const TensorDesc& source_desc) {
    TensorDesc target = match::describe_as_compiled(source_desc, link.device.fixed_shape(), link.pair);
    target.axes = link.device.axes;
    // A normalization that the compiler folded into its graph is one that a floating-point source still expects.
    if (link.device.normalization && is_float(source_desc.dtype)) {
      target.normalization = link.device.normalization;
      target.normalization->applied_by = AppliedBy::caller;
      target.normalization = resolve_input_conversion(target, get_buffer_values(link.device)).normalization;
    } else {
      target.normalization.reset();
    }
    // Pixels stay pixels where one model stores them with a scale and the other without.
    if (!link.device.quantization && link.device.dtype == source_desc.dtype) target.quantization.reset();
    return {link.device, target, {.normalize = target.normalization.has_value()}};
  }

  std::int64_t run_count = 1;
  std::array<std::vector<TensorLink>, 2> links;
  std::vector<convert::Padding> paddings;
};

class Twin final : public backends::Backend {
 public:
  Twin() : Backend({.owns_buffers = true}) {}
  std::unique_ptr<backends::Bindings> bind(int worker) override;

  std::shared_ptr<backends::Backend> source;
  std::vector<TwinPlan> plans;  ///< by shape set
};

class TwinBindings final : public backends::Bindings {
 public:
  explicit TwinBindings(std::shared_ptr<Twin> twin)
      : twin_(std::move(twin)), inputs_(twin_->source->shape_sets[0].inputs.size()) {
    for (const Side side : {kInputs, kOutputs}) {
      for (std::size_t index = 0; index < twin_->plans[0].links[side].size(); ++index)
        memory[side].push_back({allocate_on_host(twin_->get_maximum_bytes(side, index))});
    }
  }

  void run() override {
    const TwinPlan& plan = twin_->plans[shape_set];
    std::vector<std::size_t> output_indices;
    for (const TensorLink& link : plan.links[kOutputs]) {
      plan.paddings[output_indices.size()].fill(memory[kOutputs][link.pair.compiled][0]);
      output_indices.push_back(link.pair.source);
    }
    for (std::int64_t item = 0; item < plan.run_count; ++item) {
      for (const TensorLink& link : plan.links[kInputs]) {
        Value& input = inputs_[link.pair.source];
        if (input.data == nullptr || input.shape != link.shape)
          input = Value::allocate(twin_->source->shape_sets[0].inputs[link.pair.source].dtype, link.shape);
        link.converter.value()(get_item(kInputs, link, item), input.bytes());
      }
      std::vector<Value> results(output_indices.size());
      twin_->source->run_arrays(inputs_, output_indices, results);
      for (std::size_t index = 0; const TensorLink& link : plan.links[kOutputs])
        link.converter.value()(resize_list(results[index++], link).bytes(), get_item(kOutputs, link, item));
    }
  }

 private:
  [[nodiscard]] std::span<std::byte> get_item(Side side, const TensorLink& link, std::int64_t item) const {
    return memory[side][link.pair.compiled][0].subspan(item * link.item_bytes, link.device.layout().bytes);
  }

  /// A source may give a list of any length where the compiled model has a fixed one: rows are cut, or zeros added.
  static Value resize_list(const Value& result, const TensorLink& link) {
    const std::int64_t elements = checked_product(link.shape);
    if (checked_product(result.shape) == elements) return result;
    if (result.shape.empty() || (result.shape.size() > 2 && result.shape.back() != link.shape.back())) {
      fail("the twin gave the shape {} for {}", to_string(result.shape), describe(link.device));
    }
    Value fixed = Value::allocate(result.dtype, {elements});
    std::ranges::fill(fixed.bytes(), std::byte{0});
    std::copy_n(result.data, std::min(result.bytes().size(), fixed.bytes().size()), fixed.data);
    return fixed;
  }

  std::shared_ptr<Twin> twin_;
  std::vector<Value> inputs_;
};

std::unique_ptr<backends::Bindings> Twin::bind(int /*worker*/) {
  return std::make_unique<TwinBindings>(share_as<Twin>());
}

}  // namespace

std::shared_ptr<backends::Backend> make_twin(std::vector<Interface> shape_sets,
                                             std::shared_ptr<backends::Backend> source, const TwinOptions& options) {
  auto twin = std::make_shared<Twin>();
  Interface required = source->shape_sets[0];
  required.inputs.resize(required.inputs.size() - source->optional_input_count);
  for (const Interface& set : shape_sets) twin->plans.emplace_back(required, set, options);
  twin->shape_sets = std::move(shape_sets);
  twin->library_path = source->library_path;
  twin->runtime_version = source->runtime_version;
  twin->source = std::move(source);
  twin->worker_count = std::max(options.worker_count, 1);
  return twin;
}

}  // namespace npuio::session
