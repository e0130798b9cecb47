// TI's execution provider, for models that are split between NPU and CPU.
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "backends/entry_points.hpp"
#include "backends/onnxruntime/backend.hpp"
#include "formats/tidl/sidecar_files.hpp"
#include "formats/tidl/tidl.hpp"
#include "tensor/fail.hpp"
#include "tensor/text.hpp"

namespace npuio::backends {
namespace {

namespace fs = std::filesystem;
using ProviderOptions = std::map<std::string, std::string>;

constexpr const char* kArtifactsKey = "artifacts_folder";
constexpr std::size_t kStringBytes = 512;

/// The start of the options up to TI's branch tidl-1.15. Releases append members, so the block has spare bytes.
struct StructOptions {
  int debug_level;
  std::array<char, kStringBytes> artifacts_folder;
  std::array<std::byte, 4096> rest;
};
static_assert(offsetof(StructOptions, artifacts_folder) == 4);

/// The later, opaque options. They take 24,580 bytes now; the rest is for releases that allow more entries.
struct KeyValueOptions {
  alignas(8) std::array<std::byte, 131072> bytes;
};

class TidlProviderBackend final : public ort::OnnxRuntimeBackend {
 public:
  using OnnxRuntimeBackend::OnnxRuntimeBackend;

  void run_arrays(std::span<const Value> inputs, std::span<const std::size_t> output_indices,
                  std::span<Value> outputs) override {
    std::vector<Value> results(outputs.size());
    {
      // The provider keeps a run's pointers in one unlocked struct for each subgraph.
      const std::scoped_lock lock(mutex_);
      OnnxRuntimeBackend::run_arrays(inputs, output_indices, results);
    }
    for (std::size_t position = 0; position < outputs.size(); ++position) {
      restore_rank(shape_sets[0].outputs[output_indices[position]], results[position].shape);
      if (outputs[position].data == nullptr) {
        outputs[position] = std::move(results[position]);
      } else {
        copy_result(output_indices[position], results[position], outputs[position]);
      }
    }
  }

 private:
  /// Before SDK 11.2, a subgraph's outputs may have rank 6, with leading extents of 1.
  static void restore_rank(const TensorDesc& declared, Shape& shape) {
    while (declared.shape && shape.size() > declared.shape->size() && shape.front() == 1) shape.erase(shape.begin());
  }

  std::mutex mutex_;
};

void append_provider(const Library& library, const ort::OnnxRuntimeBackend& backend, const ProviderOptions& options,
                     std::vector<std::string>& warnings) {
  for (const auto& [key, value] : options) {
    if (std::max(key.size(), value.size()) >= kStringBytes)
      fail("TI's provider takes options of up to {} bytes, and '{}' is longer; shorten it", kStringBytes - 1, key);
  }
  const ort::Api& api = backend.get_api();
  OrtStatus* (*append)(OrtSessionOptions*, void*) = nullptr;
  OrtStatus* (*initialize)(KeyValueOptions*) = nullptr;
  library.require(kTidlOnnxRuntime.symbol, append);
  library.find("OrtSessionOptionsInitialize_Tidl", initialize);
  if (initialize != nullptr) {
    OrtStatus* (*set_option)(KeyValueOptions*, const char*, const char*) = nullptr;
    library.require("OrtSessionOptionsSet_Tidl", set_option);
    const auto block = std::make_unique<KeyValueOptions>();
    api.check(initialize(block.get()));
    for (const auto& [key, value] : options) api.check(set_option(block.get(), key.c_str(), value.c_str()));
    api.check(append(backend.get_session_options(), block.get()));
    return;
  }

  OrtStatus* (*set_defaults)(StructOptions*) = nullptr;
  library.require("OrtSessionsOptionsSetDefault_Tidl", set_defaults);
  StructOptions block{};
  api.check(set_defaults(&block));
  std::vector<std::string> unused_keys;
  for (const auto& [key, value] : options) {
    if (key == kArtifactsKey) {
      std::copy_n(value.c_str(), value.size() + 1, block.artifacts_folder.begin());
    } else if (key != "debug_level" ||
               std::from_chars(value.data(), value.data() + value.size(), block.debug_level).ec != std::errc{}) {
      unused_keys.push_back(key);
    }
  }
  if (!unused_keys.empty())
    warnings.push_back(
        fmt::format("this release of TI's provider cannot be given {}", format_quoted_list(unused_keys)));
  api.check(append(backend.get_session_options(), &block));
}

/// Returns the artifacts' directory on disk. With a file missing, the provider would run everything on the CPU and
/// only print a line.
fs::path check_artifacts(const FileTree& tree, const tidl::Artifacts& artifacts) {
  const std::string directory(get_directory(artifacts.descriptors().front()));
  std::vector<std::string> required = {join_path(directory, "allowedNode.txt"),
                                       join_path(directory, "onnxrtMetaData.txt")};
  std::ranges::transform(artifacts.descriptors(), std::back_inserter(required), tidl::Artifacts::get_network_path);
  for (const auto& file : required) {
    if (!tree.has(file)) fail("the artifact {} is missing; copy the whole artifacts directory", file);
  }
  const auto path = tree.get_disk_path(required.front());
  if (!path) fail("TI's provider reads its artifacts from disk; unpack the archive and give the directory");
  return fs::absolute(*path).parent_path();
}

ModelFiles open_source_model(const std::shared_ptr<FileTree>& tree) {
  if (!tree) fail("TI's provider needs the whole artifacts directory; give that, and not one descriptor");
  const tidl::Artifacts artifacts(*tree);
  const auto source = tidl::find_source_model(artifacts, artifacts.read_parameters());
  if (!source || !source->ends_with(".onnx")) {
    fail(
        "a split TIDL model runs through its ONNX source, which is not in the directory; put it there, or choose one "
        "subgraph");
  }
  return {tree->open(*source), tree, *source};
}

/// The provider's node numbers index the graph after optimization, so the level must be the one it was compiled with.
std::optional<int> read_optimization_level(const Document& parameters) {
  const Document& value =
      get_member(get_by_path(parameters, "session/runtime_options"), "onnxruntime:graph_optimization_level");
  if (value.is_null()) return std::nullopt;
  if (const auto number = as_integer(value)) return static_cast<int>(*number);
  const std::string name = as_string(value);
  for (const auto& [suffix, level] : {std::pair("ORT_DISABLE_ALL", ORT_DISABLE_ALL),
                                      {"ORT_ENABLE_BASIC", ORT_ENABLE_BASIC},
                                      {"ORT_ENABLE_EXTENDED", ORT_ENABLE_EXTENDED},
                                      {"ORT_ENABLE_ALL", ORT_ENABLE_ALL}}) {
    if (name.ends_with(suffix)) return level;
  }
  fail("onnxruntime:graph_optimization_level is '{}' in param.yaml; it must be 0, 1, 2 or 99", name);
}

SessionOptions apply_optimization_level(const OpenArguments& arguments, const Document& parameters) {
  SessionOptions options = arguments.options;
  const auto compiled_level = read_optimization_level(parameters);
  if (!compiled_level) return options;
  const int given_level = options.graph_optimization_level.value_or(kDefaultOptimizationLevel);
  if (given_level != kDefaultOptimizationLevel && given_level != *compiled_level) {
    fail("graph_optimization_level is {}, and the artifacts were compiled with {}; leave it out", given_level,
         *compiled_level);
  }
  options.graph_optimization_level = compiled_level;
  return options;
}

}  // namespace

std::shared_ptr<Backend> open_tidl_provider(const OpenArguments& arguments, const LibrarySpec& library_spec) {
  ort::Api::disable_telemetry();
  // Makes subgraphs' outputs keep their rank before SDK 11.2. A value that the user set stays.
  [[maybe_unused]] static const int status = setenv("TIDL_RT_ONNX_VARDIM", "1", 0);  // NOLINT(concurrency-mt-unsafe)
  const Library library(library_spec, arguments.options.library);

  // The model is either TI's directory, or the ONNX file with the artifacts' directory as an option.
  ProviderOptions provider_options = arguments.options.provider_options;
  const bool is_onnx_file = arguments.loaded.model.format == "onnx";
  const bool names_artifacts = provider_options.contains(kArtifactsKey);
  if (is_onnx_file && !names_artifacts)
    fail("TI's provider needs the provider option {} for an ONNX file", kArtifactsKey);
  const ModelFiles files = is_onnx_file ? arguments.loaded.files : open_source_model(arguments.loaded.files.tree);
  const std::shared_ptr<FileTree> tree =
      names_artifacts ? FileTree::open_directory(tidl::find_model_root(provider_options[kArtifactsKey])) : files.tree;
  const tidl::Artifacts artifacts(*tree);
  provider_options[kArtifactsKey] = check_artifacts(*tree, artifacts).string();

  auto backend =
      std::make_shared<TidlProviderBackend>(library, apply_optimization_level(arguments, artifacts.read_parameters()));
  append_provider(library, *backend, provider_options, arguments.warnings);
  backend->load(files, arguments.loaded.model);
  return backend;
}

}  // namespace npuio::backends
