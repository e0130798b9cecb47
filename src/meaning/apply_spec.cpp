// Overrides what a model declares with what the user specifies.
#include <algorithm>
#include <map>

#include "formats/common/document.hpp"
#include "heads/parameters.hpp"
#include "meaning/load.hpp"
#include "tensor/describe.hpp"
#include "tensor/fail.hpp"

namespace npuio {
namespace {

/// Finds a spec's tensors by name, alias or index, in logarithmic time.
class TensorLookup {
 public:
  TensorLookup(const std::vector<TensorDesc>& tensors, std::string_view side) : tensors_(tensors), side_(side) {
    for (std::size_t index = 0; index < tensors.size(); ++index) {
      names_.emplace(tensors[index].name, index);
      for (const std::string& alias : tensors[index].aliases) aliases_.emplace(alias, index);
    }
  }

  [[nodiscard]] std::size_t find_index(const std::string& key) const {
    if (const auto named = names_.find(key); named != names_.end()) return named->second;
    const std::size_t alias_count = aliases_.count(key);
    if (alias_count == 1) return aliases_.find(key)->second;
    const std::int64_t index = as_integer(parse_scalar(key)).value_or(-1);
    if (alias_count == 0 && index >= 0 && index < std::ssize(tensors_)) return index;
    return find_tensor_index(tensors_, key, side_);  // throws the message that lists the names
  }

 private:
  const std::vector<TensorDesc>& tensors_;
  std::string_view side_;
  std::map<std::string, std::size_t> names_;
  std::multimap<std::string, std::size_t> aliases_;
};

bool has_image_settings(const InputSpec& spec) {
  bool is_specified = !spec.mean.empty() || !spec.std.empty();
  for_each_parameter_of<ImageMeaning>([&](const ParameterSpec& /*parameter*/, auto member) {
    is_specified = is_specified || (spec.image.*member).has_value();
  });
  return is_specified;
}

void apply_input(const InputSpec& spec, TensorDesc& input) {
  if (!spec.axes.empty()) input.axes = spec.axes;
  input.validate();
  if (!has_image_settings(spec)) return;
  ImageMeaning* image = as_image(input);
  if (image == nullptr) fail("{} is not known to be an image; give its axes, such as NCHW", describe(input));
  overlay(spec.image, *image);
  if (spec.mean.empty() && spec.std.empty()) return;
  // A built-in normalization is replaced, never joined by a second one.
  Normalization normalization = input.normalization.value_or(Normalization{{0}, {1}});
  const Normalization previous = normalization;
  if (!spec.mean.empty()) normalization.mean = spec.mean;
  if (!spec.std.empty()) normalization.std = spec.std;
  // npuio stands in for a runtime's normalization. Nothing but npuio can apply the user's values in other cases.
  const bool is_unchanged = normalization.mean == previous.mean && normalization.std == previous.std;
  const bool is_replaceable = previous.applied_by == AppliedBy::runtime || is_unchanged;
  if (previous.is_identity() || !is_replaceable) normalization.applied_by = AppliedBy::caller;
  normalization.origin = Origin::user;
  input.normalization = std::move(normalization);
  input.validate();
}

void apply_to_image_inputs(const InputSpec& spec, Model& model) {
  bool is_applied = false;
  for (TensorDesc& input : model.inputs) {
    if (model.inputs.size() > 1 && !is_image_shaped(input) && infer_image_axes(input).empty()) continue;
    apply_input(spec, input);
    is_applied = true;
  }
  if (!is_applied && has_image_settings(spec))
    model.conflicts.emplace_back("image settings such as mean have no effect, since no input is known to be an image");
}

/// All look-ups come before any renaming, so that two tensors can exchange their names.
template <class TensorSpec>
void apply_names(const std::vector<TensorSpec>& specs, std::vector<TensorDesc>& tensors, std::string_view side) {
  const TensorLookup lookup(tensors, side);
  std::map<std::size_t, std::string> new_names;
  for (const TensorSpec& spec : specs) {
    if (!spec.name.empty()) new_names[lookup.find_index(spec.tensor)] = spec.name;
  }
  if (new_names.empty()) return;
  for (const auto& [index, name] : new_names) rename(tensors[index], name, Origin::user);
  std::vector<std::string> names = get_names(tensors);
  std::ranges::sort(names);
  if (const auto duplicate = std::ranges::adjacent_find(names); duplicate != names.end())
    fail("two {}s would be named '{}'; choose another name", side, *duplicate);
}

}  // namespace

void apply_spec(const Spec& spec, Model& model) {
  const TensorLookup inputs(model.inputs, "input");
  for (const InputSpec& input : spec.inputs) {
    if (input.tensor.empty()) {
      apply_to_image_inputs(input, model);
    } else {
      apply_input(input, model.inputs[inputs.find_index(input.tensor)]);
    }
  }
  const TensorLookup outputs(model.outputs, "output");
  for (const OutputSpec& output : spec.outputs) {
    TensorDesc& desc = model.outputs[outputs.find_index(output.tensor)];
    if (!output.columns.empty()) desc.meaning = OutputMeaning{output.columns, Origin::user, output.axis};
    if (output.columns.empty() && output.axis)
      model.conflicts.push_back(fmt::format("the axis of output '{}' has no effect without its columns", desc.name));
  }
  apply_names(spec.inputs, model.inputs, "input");
  apply_names(spec.outputs, model.outputs, "output");
  overlay(spec.head, model.head);
}

}  // namespace npuio
