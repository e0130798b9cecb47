#include "app/pack.hpp"

#include "app/device_tensors.hpp"
#include "app/inputs.hpp"
#include "app/output_files.hpp"
#include "app/results.hpp"
#include "app/words.hpp"
#include "formats/common/reader.hpp"
#include "tensor/describe.hpp"

namespace npuio::app {

PackResult pack_inputs(const PackOptions& options) {
  const Model model = load(options.model, options.session.load);
  warn_of_conflicts(model, options.session.on_warning);
  Interface tensors = select_device_tensors(model, options.session, options.shape_set);
  const auto input_paths = expand_directories(options.inputs);
  const std::size_t set_count = count_input_sets(tensors.inputs, input_paths.size());
  std::vector<Packer> packers;
  for (TensorDesc& desc : tensors.inputs) {
    // An input of one channel may be given images too, and then needs a normalization.
    if (is_image_shaped(desc)) as_image(desc);
    packers.emplace_back(desc, options.session);
  }

  OutputFiles output_files;
  PackResult result{.input_count = packers.size()};
  for (std::size_t index = 0; index < input_paths.size(); ++index) {
    report_progress(options.on_progress, static_cast<std::int64_t>(index), std::ssize(input_paths));
    const Input input = load_input(input_paths[index]);
    const auto [buffer, desc] = packers[index % packers.size()](input);
    const std::string name = set_count == 1 ? desc.name : input_paths[index].stem().string() + "." + desc.name;
    PackedFile file{.path = output_files.make_safe_path(options.output_directory, name, ".bin"),
                    .input_name = input.name,
                    .tensor_name = desc.name,
                    .bytes = buffer.bytes().size()};
    if (input.frame) file.image_input = as_used(desc);
    output_files.append(output_files.create(file.path), buffer.bytes());
    result.files.push_back(std::move(file));
  }
  output_files.commit();
  return result;
}

}  // namespace npuio::app
