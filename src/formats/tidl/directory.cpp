// A TIDL directory: its descriptors, joined with what the sidecar files and the source model say.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "formats/tidl/sidecar_files.hpp"
#include "formats/tidl/tidl.hpp"
#include "tensor/describe.hpp"
#include "tensor/limits.hpp"

namespace npuio::tidl {
namespace {

namespace fs = std::filesystem;
using Tensors = std::vector<TensorDesc>;

/// `input_details` or `output_details`, which repeat the source model's declarations.
Tensors read_details(const Document& details) {
  limits::kTensors.check(details.size());
  Tensors tensors;
  for (const Document* entry : as_items(details)) {
    TensorDesc& desc = tensors.emplace_back(
        TensorDesc{.name = as_string(get_member(*entry, "name")), .name_origin = Origin::side_file});
    const std::string type = as_string(get_member(*entry, "type"));
    constexpr std::string_view kPrefix = "tensor(";
    const std::string name =
        type.starts_with(kPrefix) ? type.substr(kPrefix.size(), type.size() - kPrefix.size() - 1) : type;
    desc.dtype = name == "float" ? DType::float32 : find_dtype(name).value_or(DType::unknown);
    if (!get_member(*entry, "shape").is_array()) continue;
    limits::kRank.check(get_member(*entry, "shape").size());
    auto& extents = desc.shape.emplace();
    for (const Document& extent : get_member(*entry, "shape")) {
      extents.push_back(
          {std::max<std::int64_t>(as_integer(extent).value_or(-1), -1), extent.is_string() ? as_string(extent) : ""});
    }
    set_dense_layout(desc);
  }
  return tensors;
}

/// The source model's inputs and outputs: from its file if that is in the directory, else from param.yaml.
Interface read_source_interface(const Artifacts& artifacts, const Document& parameters, SourceReader read_source,
                                std::vector<std::string>& warnings) {
  const FileTree& tree = artifacts.get_tree();
  if (const auto file = find_source_model(artifacts, parameters)) {
    try {
      Model source = read_source({.bytes = tree.open(*file)});
      return {std::move(source.inputs), std::move(source.outputs)};
    } catch (const Error& error) {
      warnings.push_back(fmt::format("the source model {} was ignored: {}", *file, error.what()));
    }
  }
  return {read_details(get_by_path(parameters, "session/input_details")),
          read_details(get_by_path(parameters, "session/output_details"))};
}

std::string get_stem(const std::string& descriptor) {
  const std::string_view name = get_file_name(descriptor);
  constexpr std::string_view kPrefix = "tidl_io_";
  return std::string(name.starts_with(kPrefix) ? name.substr(kPrefix.size(), name.rfind('_') - kPrefix.size())
                                               : name.substr(0, name.rfind("_tidl_io")));
}

/// The descriptor's input names are unreliable, so true ones are matched by position.
void name_inputs(Tensors& inputs, const std::vector<std::string>& names) {
  if (names.size() != inputs.size()) return;
  for (std::size_t index = 0; index < names.size(); ++index) rename(inputs[index], names[index], Origin::side_file);
}

std::vector<Subgraph> read_subgraphs(const Artifacts& artifacts, const Partition& partition, Model& model) {
  const auto get_partition_index = [&](const std::string& descriptor) {
    return std::ranges::find(partition.parts, get_stem(descriptor), &Partition::Part::stem) - partition.parts.begin();
  };
  for (const auto& part : partition.parts) {
    if (std::ranges::count(artifacts.descriptors(), part.stem, get_stem) == 0 &&
        partition.parts.size() > artifacts.descriptors().size()) {
      fail(
          "onnxrtMetaData.txt lists a subgraph whose descriptor {}_tidl_io_1.bin is missing; copy the whole artifacts "
          "directory",
          part.stem);
    }
  }
  std::vector<std::string> files = artifacts.descriptors();
  std::ranges::stable_sort(files, {},
                           [&](const std::string& file) { return std::pair(get_partition_index(file), file.size()); });

  std::vector<Subgraph> subgraphs;
  for (const auto& file : files) {
    Model part = with_error_context(file, [&] {
      limits::kSidecarFileBytes.check(artifacts.get_tree().get_size(file));
      return read_descriptor({.bytes = artifacts.get_tree().open(file)});
    });
    if (get_partition_index(file) < std::ssize(partition.parts))
      name_inputs(part.inputs, partition.parts[get_partition_index(file)].inputs);
    auto layer_types = read_layer_types(artifacts, file);
    for (auto& output : part.outputs) output.producer = layer_types[output.details.data_id.value_or(-1)];
    model.vendor = part.vendor;
    model.warnings.insert(model.warnings.end(), part.warnings.begin(), part.warnings.end());
    subgraphs.push_back(
        {{std::move(part.inputs), std::move(part.outputs)}, get_stem(file), Device::npu, {{"descriptor", file}}});
  }
  return subgraphs;
}

Tensors collect_tensors(const std::vector<Subgraph>& subgraphs, Tensors Interface::* side) {
  Tensors tensors;
  for (const auto& subgraph : subgraphs)
    tensors.insert(tensors.end(), (subgraph.*side).begin(), (subgraph.*side).end());
  return tensors;
}

/// The tensors whose names are not in `excluded`, each name once.
Tensors exclude_tensors(Tensors tensors, std::initializer_list<const Tensors*> excluded) {
  std::set<std::string> names;
  for (const Tensors* others : excluded) {
    for (const auto& other : *others) names.insert(other.name);
  }
  std::erase_if(tensors, [&](const TensorDesc& desc) { return !names.insert(desc.name).second; });
  return tensors;
}

Tensors concatenate(Tensors first, const Tensors& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// Records on each device tensor what the source model declares for it.
void add_source_details(Tensors& tensors, const Tensors& source) {
  for (auto& desc : tensors) {
    const auto declared = std::ranges::find_if(source, [&](auto& other) { return desc.answers_to(other.name); });
    if (declared == source.end()) continue;
    if (declared->dtype != DType::unknown) desc.source_dtype = declared->dtype;
    desc.details.source.index = declared - source.begin();
    desc.vendor.emplace_back("source_index", *desc.details.source.index);
    if (!declared->has_fixed_shape()) continue;
    desc.details.source.shape = declared->fixed_shape();
    desc.vendor.emplace_back("source_shape", declared->fixed_shape());
  }
}

/// The source model's tensors, each replaced by the device's where a subgraph has it.
Tensors replace_with_device_tensors(Tensors source, const Tensors& device) {
  std::map<std::string_view, const TensorDesc*> by_name;
  for (const auto& desc : device) by_name.emplace(desc.name, &desc);
  for (auto& desc : source) {
    if (const auto found = by_name.find(desc.name); found != by_name.end()) desc = *found->second;
  }
  return source;
}

void describe_split(Model& model, const Interface& source, std::optional<std::int64_t> cpu_nodes) {
  const Tensors consumed = collect_tensors(model.subgraphs, &Interface::inputs);
  const Tensors produced = collect_tensors(model.subgraphs, &Interface::outputs);
  if (source.inputs.empty() || source.outputs.empty()) {
    model.inputs = exclude_tensors(consumed, {&produced});
    model.outputs = exclude_tensors(produced, {&consumed});
    model.warnings.emplace_back(
        "the model is split between NPU and CPU, and the directory does not say which tensors are its own; those "
        "listed are the ones that no other subgraph produces or consumes. Put the source model in the directory to "
        "resolve this");
    return;
  }
  model.inputs = replace_with_device_tensors(source.inputs, consumed);
  model.outputs = replace_with_device_tensors(source.outputs, produced);
  Subgraph cpu{{exclude_tensors(concatenate(model.inputs, produced), {&consumed, &model.outputs}),
                exclude_tensors(concatenate(consumed, model.outputs), {&produced, &model.inputs})},
               "cpu",
               Device::cpu,
               {}};
  if (cpu_nodes) cpu.vendor.emplace_back("nodes", *cpu_nodes);
  if (!cpu.outputs.empty()) model.subgraphs.push_back(std::move(cpu));
}

void add_build_attributes(const Artifacts& artifacts, const Document& parameters, Model& model) {
  for (const std::string_view key : {"session/target_device", "target_device"}) {
    const std::string device = as_string(get_by_path(parameters, key));
    if (!device.empty() && device != "pc" && find_attribute(model.vendor, "target") == nullptr) {
      model.vendor.emplace(model.vendor.begin(), "target", device);
    }
  }
  const std::string network = Artifacts::get_network_path(artifacts.descriptors().front());
  const FileTree& tree = artifacts.get_tree();
  if (tree.has(network) && tree.get_size(network) >= sizeof(std::uint32_t) && tree.is_cached(network)) {
    model.vendor.emplace_back("network_version", fmt::format("{:#x}", tree.open(network).u32(0)));
  }
}

}  // namespace

fs::path find_model_root(const fs::path& directory) {
  std::error_code ignored_error;
  const fs::path canonical_path = fs::canonical(directory, ignored_error);
  const auto has_parameters = [&](const fs::path& candidate) {
    return fs::exists(candidate / "param.yaml", ignored_error) || fs::exists(candidate / "config.yaml", ignored_error);
  };
  return canonical_path.filename() == "artifacts" && !has_parameters(canonical_path) &&
                 has_parameters(canonical_path.parent_path())
             ? canonical_path.parent_path()
             : directory;
}

bool is_model_directory(const FileTree& tree) {
  return std::ranges::any_of(tree.files(), [](const std::string& file) {
    return is_descriptor_name(file) || file.find("tidl_net") != std::string::npos || file.ends_with("param.yaml") ||
           file.ends_with("config.yaml") || file.ends_with("allowedNode.txt") || file.ends_with("onnxrtMetaData.txt");
  });
}

Model read_model_directory(const FileTree& tree, SourceReader read_source) {
  const Artifacts artifacts(tree);
  const Document parameters = artifacts.read_parameters();
  const Partition partition = read_partition(artifacts);
  Model model;
  model.format = "tidl";
  model.subgraphs = read_subgraphs(artifacts, partition, model);
  add_build_attributes(artifacts, parameters, model);
  const Interface source = read_source_interface(artifacts, parameters, read_source, model.warnings);

  // TFLite builds do not count the graph's nodes; there, an output that the NPU does not produce indicates a CPU part.
  Subgraph& first = model.subgraphs.front();
  const bool has_cpu_part = partition.cpu_nodes
                                ? *partition.cpu_nodes > 0
                                : partition.parts.empty() && !exclude_tensors(source.outputs, {&first.outputs}).empty();
  const bool is_split = model.subgraphs.size() > 1 || has_cpu_part;
  if (partition.parts.empty() && model.subgraphs.size() == 1)
    name_inputs(first.inputs, is_split ? std::vector<std::string>{} : get_names(source.inputs));
  for (auto& subgraph : model.subgraphs) {
    add_source_details(subgraph.inputs, source.inputs);
    add_source_details(subgraph.outputs, source.outputs);
  }
  if (is_split) {
    describe_split(model, source, partition.cpu_nodes);
  } else {
    static_cast<Interface&>(model) = first;
    model.vendor.push_back(first.vendor.front());
    model.subgraphs.clear();
  }
  finish(model);
  import_or_warn(model, [&] { import_directory_meaning(artifacts, parameters, model); });
  return model;
}

}  // namespace npuio::tidl
