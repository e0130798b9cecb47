#include "formats/tidl/sidecar_files.hpp"

#include <algorithm>
#include <charconv>
#include <set>

#include "tensor/limits.hpp"
#include "tensor/text.hpp"

namespace npuio::tidl {
namespace {

constexpr std::string_view kMarker = "tidl_io";
// Both bound the work on a corrupt directory, and are far above any real one.
constexpr std::size_t kMaxMatchCount = 64;
constexpr std::size_t kMaxLayerTypeLength = 64;

std::optional<std::int64_t> parse_leading_integer(std::string_view text) {
  text = trim(text);
  std::int32_t value = 0;
  return std::from_chars(text.data(), text.data() + text.size(), value).ec == std::errc{} ? std::optional(value)
                                                                                          : std::nullopt;
}

std::string read_with_context(const FileTree& tree, const std::string& file) {
  return with_error_context(file, [&] { return tree.read_text(file); });
}

void merge_defaults(Document& document,
                    const Document& defaults) {  // NOLINT(misc-no-recursion): parsing bounds the depth
  if (document.is_null()) document = defaults;
  if (!document.is_object() || !defaults.is_object()) return;
  for (const auto& item : defaults.items()) {
    // An explicit null stays: it can mean that a normalization was folded into the model.
    if (!document.contains(item.key()) || document[item.key()].is_object())
      merge_defaults(document[item.key()], item.value());
  }
}

/// allowedNode.txt lists the number of subgraphs, then each one's node count and nodes.
std::int64_t count_offloaded_nodes(std::string_view text) {
  const auto lines = split(text, '\n');
  std::int64_t total = 0;
  for (std::size_t line = 1; line < lines.size();) {
    const std::int64_t count = std::max<std::int64_t>(parse_leading_integer(lines[line]).value_or(0), 0);
    total += count;
    line += count + 1;
  }
  return total;
}

}  // namespace

bool is_descriptor_name(std::string_view file) {
  const std::string_view name = get_file_name(file);
  // The other .bin files with this marker are dumps, and names that start with "._" are macOS's metadata.
  return name.find(kMarker) != std::string_view::npos && name.ends_with("_1.bin") && !name.starts_with("._");
}

Artifacts::Artifacts(const FileTree& tree) : tree_(&tree) {
  std::set<std::string> directories;
  for (const auto& file : tree.files()) {
    if (is_descriptor_name(file)) directories.emplace(get_directory(file));
  }
  // tempDir holds duplicates.
  if (directories.size() > 1)
    std::erase_if(directories, [](auto& directory) { return get_file_name(directory) == "tempDir"; });
  if (directories.empty()) {
    fail(
        "this TIDL model is not compiled: it has sidecar files, but the I/O descriptor (artifacts/*_tidl_io_1.bin) is "
        "missing; compile it with edgeai-tidl-tools, or download the artifacts for your chip");
  }
  if (directories.size() > 1) {
    fail("it holds several TIDL models ({}); give the directory of one",
         format_quoted_list(std::vector<std::string>(directories.begin(), directories.end())));
  }
  directory_ = *directories.begin();
  root_ = get_file_name(directory_).starts_with("artifacts") ? get_directory(directory_) : directory_;
  std::ranges::copy_if(tree.files(), std::back_inserter(descriptors_),
                       [&](auto& file) { return is_descriptor_name(file) && get_directory(file) == directory_; });
  constexpr Limit kSubgraphs{256, "the number of subgraphs"};
  kSubgraphs.check(descriptors_.size());
}

std::vector<std::string> Artifacts::find_all(std::string_view suffix) const {
  std::vector<std::string> found;
  for (const std::string& directory :
       {root_, directory_, join_path(root_, "model"), join_path(directory_, "tempDir"), std::string()}) {
    for (const auto& file : tree_->files()) {
      if (file.ends_with(suffix) && get_directory(file) == directory && !get_file_name(file).starts_with("._") &&
          std::ranges::count(found, file) == 0 && found.size() < kMaxMatchCount) {
        found.push_back(file);
      }
    }
  }
  return found;
}

std::optional<std::string> Artifacts::find(std::string_view suffix) const {
  const auto found = find_all(suffix);
  return found.empty() ? std::nullopt : std::optional(found.front());
}

Document Artifacts::read_parameters() const {
  Document parameters;
  for (const std::string_view name : {"param.yaml", "config.yaml"}) {
    if (const auto file = find(name))
      merge_defaults(parameters, with_error_context(*file, [&] { return parse_vendor_yaml(tree_->read_text(*file)); }));
  }
  return parameters;
}

std::string Artifacts::get_network_path(const std::string& descriptor) {
  std::string network = descriptor.substr(0, descriptor.size() - std::string_view("_1.bin").size()) + ".bin";
  return network.replace(network.rfind(kMarker), kMarker.size(), "tidl_net");
}

std::optional<std::string> find_source_model(const Artifacts& artifacts, const Document& parameters) {
  const FileTree& tree = artifacts.get_tree();
  if (auto named = tree.resolve(artifacts.root(), as_string(get_by_path(parameters, "session/model_path"))))
    return named;
  std::vector<std::string> models = artifacts.find_all(".onnx");
  std::ranges::move(artifacts.find_all(".tflite"), std::back_inserter(models));
  std::erase_if(models, [](const std::string& file) { return get_file_name(get_directory(file)) == "tempDir"; });
  return models.size() == 1 ? tree.resolve("", models.front()) : std::nullopt;
}

Partition read_partition(const Artifacts& artifacts) {
  Partition partition;
  const auto file = artifacts.find("onnxrtMetaData.txt");
  if (!file) return partition;
  const std::string text = read_with_context(artifacts.get_tree(), *file);
  std::optional<std::int64_t> graph_nodes;
  std::map<std::int64_t, Partition::Part> parts;
  for (const auto line : split(text, '\n')) {
    const std::string_view key = line.substr(0, line.find('='));
    const std::string_view value = trim(line.substr(std::min(key.size() + 1, line.size())));
    if (key.ends_with("numGraphNodes")) graph_nodes = parse_leading_integer(value);
    const auto index = parse_leading_integer(key);
    if (index && key.ends_with(":subGraphName")) parts[*index].stem = value;
    if (index && key.ends_with(":inDataNames")) {
      for (const auto name : split(value, ',')) parts[*index].inputs.emplace_back(name);
      limits::kTensors.check(std::max(parts.size(), parts[*index].inputs.size()));
    }
  }
  for (auto& part : parts) partition.parts.push_back(std::move(part.second));
  if (const auto allowed = artifacts.find("allowedNode.txt"); allowed && graph_nodes) {
    partition.cpu_nodes = std::max<std::int64_t>(
        *graph_nodes - count_offloaded_nodes(read_with_context(artifacts.get_tree(), *allowed)), 0);
  }
  return partition;
}

std::map<std::int64_t, std::string> read_layer_types(const Artifacts& artifacts, const std::string& descriptor) {
  enum Column : std::uint8_t { kType = 1, kOutputCount = 5, kInputIds = 6, kOutputId = 7 };
  const std::string name = std::string(get_file_name(Artifacts::get_network_path(descriptor))) + "_netLog.txt";
  const auto logs = artifacts.find_all(name);
  const auto log = std::ranges::find(logs, name, get_file_name);
  if (log == logs.end()) return {};
  const std::string text = read_with_context(artifacts.get_tree(), *log);
  std::map<std::int64_t, std::string> types;
  for (const auto line : split(text, '\n')) {
    const auto columns = split(line, '|');
    // A row with an output count of -1 is a sink, whose output id means nothing.
    if (columns.size() <= kOutputId || parse_leading_integer(columns[kOutputCount]).value_or(-1) < 0) continue;
    std::string type(trim(columns[kType]).substr(0, kMaxLayerTypeLength));
    if (type == "TIDL_DataConvertLayer") type = types[parse_leading_integer(columns[kInputIds]).value_or(-1)];
    types[parse_leading_integer(columns[kOutputId]).value_or(-1)] = std::move(type);
  }
  return types;
}

}  // namespace npuio::tidl
