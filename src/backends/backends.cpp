// The table of backends.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "backends/entry_points.hpp"
#include "tensor/describe.hpp"
#include "tensor/features.hpp"
#include "tensor/text.hpp"

namespace npuio {
namespace backends {
namespace {

/// The members of SessionOptions that only some backends take.
enum Option : std::uint16_t {
  kCustomOperators = 1U << 0U,
  kRknnOptions = 1U << 1U,
  kDevice = 1U << 2U,
  kAttrs = 1U << 3U,
  kThreadCount = 1U << 4U,
  kOnnxRuntimeOptions = 1U << 5U,
  kProviderOptions = 1U << 6U,
};

/// A model may have several rows. The first one that is the default for it is used unless the options name another.
struct BackendDescriptor {
  std::string_view name;
  std::string_view models;  ///< for `npuio backends`
  bool (*accepts)(const Model&);
  const LibrarySpec& library;
  unsigned options;
  std::shared_ptr<Backend> (*open)(const OpenArguments&, const LibrarySpec&);  ///< null if the build omits it
  bool (*is_default)(const Model&, const SessionOptions&) = [](const Model&, const SessionOptions&) { return true; };
  bool runs_cpu_subgraphs = false;
};

bool needs_rknn_runtime(const Model& model, std::string_view runtime) {
  return model.format == "rknn" && attribute_or<std::string>(model.vendor, "runtime", "") == runtime;
}

constexpr unsigned kAllOnnxRuntimeOptions = kCustomOperators | kThreadCount | kOnnxRuntimeOptions;
constexpr unsigned kAllRknnOptions = kCustomOperators | kRknnOptions | kDevice;

constexpr std::array kBackends = {
    BackendDescriptor{.name = "onnxruntime",
                      .models = "onnx",
                      .accepts = [](const Model& model) { return model.format == "onnx"; },
                      .library = kOnnxRuntime,
                      .options = kAllOnnxRuntimeOptions,
                      .open = if_feature_enabled("onnxruntime", open_onnxruntime)},
    BackendDescriptor{.name = "litert",
                      .models = "tflite",
                      .accepts = [](const Model& model) { return model.format == "tflite"; },
                      .library = kLiteRt,
                      .options = kThreadCount,
                      .open = if_feature_enabled("litert", open_litert)},
    BackendDescriptor{.name = "rknn",
                      .models = "rknn, toolkit2",
                      .accepts = [](const Model& model) { return needs_rknn_runtime(model, "rknnrt"); },
                      .library = kRknnRuntime,
                      .options = kAllRknnOptions,
                      .open = if_feature_enabled("rknnrt", open_rknn)},
    BackendDescriptor{.name = "rknn",
                      .models = "rknn, RV1103 and RV1106",
                      .accepts = [](const Model& model) { return needs_rknn_runtime(model, "rknnmrt"); },
                      .library = kRknnMiniRuntime,
                      .options = kAllRknnOptions,
                      .open = if_feature_enabled("rknnrt", open_rknn)},
    BackendDescriptor{.name = "rknn",
                      .models = "rknn, toolkit 1",
                      .accepts = [](const Model& model) { return needs_rknn_runtime(model, "rknn_api"); },
                      .library = kRknnApi,
                      .options = kAllRknnOptions,
                      .open = if_feature_enabled("rknnrt", open_rknn)},
    BackendDescriptor{.name = "vart",
                      .models = "xmodel",
                      .accepts = [](const Model& model) { return model.format == "xmodel"; },
                      .library = kVartPlugin,
                      .options = kAttrs,
                      .open = if_feature_enabled("vart", open_vart)},
    BackendDescriptor{.name = "tidlrt",
                      .models = "tidl",
                      .accepts = [](const Model& model) { return model.format == "tidl"; },
                      .library = kTidlRuntime,
                      .options = 0,
                      .open = if_feature_enabled("tidlrt", open_tidlrt),
                      .is_default =
                          [](const Model& model, const SessionOptions& options) {
                            return model.subgraphs.empty() || options.subgraph.has_value();
                          }},
    BackendDescriptor{.name = "tidl-onnxruntime",
                      .models = "tidl, split",
                      .accepts = [](const Model& model) { return model.format == "tidl" || model.format == "onnx"; },
                      .library = kTidlOnnxRuntime,
                      .options = kAllOnnxRuntimeOptions | kProviderOptions,
                      .open = if_feature_enabled("onnxruntime", open_tidl_provider),
                      .runs_cpu_subgraphs = true},
    BackendDescriptor{.name = "ncapi",
                      .models = "ncsdk",
                      .accepts = [](const Model& model) { return model.format == "ncsdk"; },
                      .library = kNcapi,
                      .options = kDevice,
                      .open = if_feature_enabled("ncapi", open_ncapi)},
};

const BackendDescriptor* find_backend(const Model& model, const SessionOptions& options) {
  const auto* found = std::ranges::find_if(kBackends, [&](const BackendDescriptor& row) {
    if (!row.accepts(model)) return false;
    return options.backend.empty() ? row.is_default(model, options) : row.name == options.backend;
  });
  return found == kBackends.end() ? nullptr : found;
}

[[noreturn]] void throw_no_backend(const Model& model, const SessionOptions& options) {
  std::vector<std::string> names;
  for (const BackendDescriptor& row : kBackends) {
    if (row.accepts(model)) names.emplace_back(row.name);
  }
  if (!names.empty())
    fail("the backend '{}' does not run this {} model; use one of {}", options.backend, model.format,
         format_quoted_list(names));
  fail(
      "npuio has no backend for {} models, which need DepthAI or OpenVINO 2022; run the source model instead with "
      "twin= (--twin)",
      model.format);
}

void warn_about_unused_options(const BackendDescriptor& row, const OpenArguments& arguments) {
  struct Usage {
    std::string_view name;
    Option option;
    bool is_set;
  };
  const SessionOptions& given = arguments.options;
  const bool has_optimization_level =
      given.graph_optimization_level.value_or(kDefaultOptimizationLevel) != kDefaultOptimizationLevel;
  for (const Usage& usage : {
           Usage{"custom_op_libraries", kCustomOperators, !given.custom_op_libraries.empty()},
           Usage{"core_masks", kRknnOptions, !given.core_masks.empty()},
           Usage{"share_weights", kRknnOptions, given.share_weights != nullptr},
           Usage{"duplicate_contexts", kRknnOptions, !given.duplicate_contexts},
           Usage{"raise_priority", kRknnOptions, !given.raise_priority},
           Usage{"device", kDevice, given.device != 0},
           Usage{"attrs", kAttrs, !given.attrs.empty()},
           Usage{"intra_op_num_threads", kThreadCount, given.intra_op_num_threads != 0},
           Usage{"inter_op_num_threads", kOnnxRuntimeOptions, given.inter_op_num_threads != 0},
           Usage{"graph_optimization_level", kOnnxRuntimeOptions, has_optimization_level},
           Usage{"parallel_execution", kOnnxRuntimeOptions, given.parallel_execution},
           Usage{"config_entries", kOnnxRuntimeOptions, !given.config_entries.empty()},
           Usage{"provider_options", kProviderOptions, !given.provider_options.empty()},
       }) {
    if (usage.is_set && (row.options & usage.option) == 0)
      arguments.warnings.push_back(fmt::format("the option {} has no effect on the backend {}", usage.name, row.name));
  }
}

}  // namespace

BackendHandle open_backend(const OpenArguments& arguments) {
  const BackendDescriptor* row = find_backend(arguments.loaded.model, arguments.options);
  if (row == nullptr) throw_no_backend(arguments.loaded.model, arguments.options);
  std::shared_ptr<Backend> backend = require_feature(row->open)(arguments, row->library);
  if (arguments.options.vendor_conversion && !backend->capabilities.has_vendor_conversion)
    fail("the runtime for {} models has no converting calls; leave vendor_conversion out", row->models);
  warn_about_unused_options(*row, arguments);
  return {row->name, std::move(backend)};
}

bool runs_cpu_subgraphs(const Model& model, const SessionOptions& options) {
  const BackendDescriptor* row = find_backend(model, options);
  return row != nullptr && row->runs_cpu_subgraphs;
}

}  // namespace backends

std::vector<BackendStatus> list_backends() {
  std::vector<BackendStatus> statuses;
  for (const backends::BackendDescriptor& row : backends::kBackends) {
    BackendStatus& status = statuses.emplace_back(BackendStatus{std::string(row.name), std::string(row.models)});
    try {
      if (row.open == nullptr) fail("this build of npuio leaves it out");
      status.detail = backends::Library(row.library, std::nullopt).path();
      status.available = true;
    } catch (const Error& error) {
      status.detail = error.what();
    }
  }
  return statuses;
}

}  // namespace npuio
