// TI's entry points, in front of the stock ONNX Runtime that FAKE_ONNXRUNTIME names.
// STRUCT_OPTIONS selects those up to the branch tidl-1.15; later releases take keys and values.
#include <dlfcn.h>

#include <array>
#include <cstring>
#include <filesystem>

#include "strict.hpp"

namespace {

struct ApiBase {
  void* const* (*get_api)(std::uint32_t version);
  const char* (*get_version)();
};

// Indices into OrtApi, whose calls keep their order in every release.
constexpr std::size_t kRun = 9;
constexpr std::size_t kSetOptimizationLevel = 23;
constexpr std::size_t kVersion7CallCount = 160;

const ApiBase& get_stock_base() {
  static void* const kStock = dlopen(secure_getenv("FAKE_ONNXRUNTIME"), RTLD_NOW);
  return *reinterpret_cast<const ApiBase* (*)()>(dlsym(kStock, "OrtGetApiBase"))();
}

template <class Function>
Function* get_stock_call(std::size_t index, Function* /*signature*/) {
  return reinterpret_cast<Function*>(get_stock_base().get_api(7)[index]);
}

/// The provider keeps a run's pointers in one unlocked struct.
void* run(void* session, void* options, void* input_names, void* inputs, std::size_t input_count, void* output_names,
          std::size_t output_count, void* outputs) {
  static std::atomic<int> running_count;
  if (++running_count > 1) strict::record_fault(__func__, "runs overlap");
  strict::simulate_latency([] {});
  void* status = get_stock_call(kRun, run)(session, options, input_names, inputs, input_count, output_names,
                                           output_count, outputs);
  --running_count;
  return status;
}

void* set_optimization_level(void* options, int level) {
  strict::log_event("optimization_level", std::to_string(level));
  return get_stock_call(kSetOptimizationLevel, set_optimization_level)(options, level);
}

void* const* get_api(std::uint32_t version) {
  static const auto kCalls = [] {
    std::array<void*, kVersion7CallCount> calls{};
    std::copy_n(get_stock_base().get_api(7), calls.size(), calls.begin());
    calls[kRun] = reinterpret_cast<void*>(run);
    calls[kSetOptimizationLevel] = reinterpret_cast<void*>(set_optimization_level);
    return calls;
  }();
  return version <= 7 ? kCalls.data() : nullptr;
}

void check_artifacts(const char* directory) {
  if (!exists(std::filesystem::path(directory) / "allowedNode.txt")) strict::record_fault(__func__, "no artifacts");
  strict::log_event("vardim", strict::read_setting("TIDL_RT_ONNX_VARDIM").str());
}

}  // namespace

/// TI's builds are as old as 1.7.
EXPORT const void* OrtGetApiBase() {
  static const ApiBase kBase{get_api, [] { return "1.7.0"; }};
  return &kBase;
}

#ifdef STRUCT_OPTIONS
struct Options {
  int debug_level;
  std::array<char, 512> artifacts_folder;
  int priority;
};

constexpr int kDefaultPriority = 77;

EXPORT void* OrtSessionsOptionsSetDefault_Tidl(Options* options) {
  *options = {.priority = kDefaultPriority};
  return nullptr;
}

EXPORT void* OrtSessionOptionsAppendExecutionProvider_Tidl(void* /*session_options*/, Options* options) {
  if (options->priority != kDefaultPriority) strict::record_fault(__func__, "the defaults are lost");
  if (options->debug_level != 0) strict::log_event("debug_level", std::to_string(options->debug_level));
  check_artifacts(options->artifacts_folder.data());
  return nullptr;
}
#else
struct Options {
  struct Entry {
    std::array<char, 512> key, value;
  };
  std::array<Entry, 24> entries;
  int count;
};
static_assert(sizeof(Options) == 24580);

EXPORT void* OrtSessionOptionsInitialize_Tidl(Options* options) {
  std::memset(options, 0, sizeof *options);
  return nullptr;
}

EXPORT void* OrtSessionOptionsSet_Tidl(Options* options, const char* key, const char* value) {
  Options::Entry& entry = options->entries.at(options->count++);
  std::string_view(key).copy(entry.key.data(), entry.key.size() - 1);
  std::string_view(value).copy(entry.value.data(), entry.value.size() - 1);
  return nullptr;
}

EXPORT void* OrtSessionOptionsAppendExecutionProvider_Tidl(void* /*session_options*/, Options* options) {
  const char* directory = "";
  for (const Options::Entry& entry : std::span(options->entries).first(options->count)) {
    if (entry.key.data() == std::string_view("artifacts_folder")) {
      directory = entry.value.data();
    } else {
      strict::log_event(entry.key.data(), entry.value.data());
    }
  }
  check_artifacts(directory);
  return nullptr;
}
#endif
