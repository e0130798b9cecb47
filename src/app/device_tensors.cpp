#include "app/device_tensors.hpp"

#include <fmt/format.h>

#include "meaning/subgraph_chain.hpp"
#include "tensor/describe.hpp"
#include "tensor/fail.hpp"
#include "tensor/text.hpp"

namespace npuio::app {

Interface select_device_tensors(const Model& model, const SessionOptions& session_options,
                                std::optional<std::int64_t> shape_set_index) {
  if (model.shape_sets.empty())
    return with_error_context(model.name, [&] { return find_device_tensors(model, session_options.subgraph); });
  std::vector<std::string> choices;
  for (std::int64_t index = 0; index < std::ssize(model.shape_sets); ++index) {
    const Interface& shape_set = model.shape_sets[index];
    const auto size = image_size(shape_set.inputs);
    if (shape_set_index == index || (size && size == image_size(model.inputs))) return shape_set;
    choices.push_back(fmt::format("{} for {}", index, to_string(shape_set.inputs.at(0).shape)));
  }
  fail("{}: the model allows several shapes; choose one with --shape-set: {}", model.name, format_quoted_list(choices));
}

}  // namespace npuio::app
