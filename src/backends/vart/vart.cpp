// Vitis AI's DPU runners, through the plug-in. A chain of subgraphs is routed by tensor names.
#include <fmt/format.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <map>

#include "backends/entry_points.hpp"
#include "backends/vart/plugin.hpp"
#include "backends/vart/probe.hpp"
#include "meaning/subgraph_chain.hpp"
#include "tensor/describe.hpp"
#include "tensor/fail.hpp"

namespace npuio::backends {
namespace {

namespace plugin = vart_plugin;
using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

/// The trial process and this one read the very bytes that npuio has checked.
File copy_to_memory_file(const Source& source) {
  constexpr unsigned kCloseOnExec = 1;
  File file(fdopen(static_cast<int>(syscall(SYS_memfd_create, "xmodel", kCloseOnExec)), "w"), std::fclose);
  const Bytes bytes = source.map();
  if (!file || std::fwrite(bytes.data(), 1, bytes.size(), file.get()) != bytes.size() || std::fflush(file.get()) != 0) {
    fail("there is not enough memory to pass the model to VART");
  }
  return file;
}

/// An xmodel names the library to load. That is ignored: the choice is between these two, or the user's.
std::string choose_runner_library(const OpenArguments& arguments) {
  const auto target = attribute_or<std::string>(arguments.loaded.model.vendor, "target", "");
  const bool is_embedded =
      target.starts_with("DPUCZ") || target.starts_with("DPUCVDX8G") || target.starts_with("DPUCV2DX8G");
  return attribute_or<std::string>(arguments.options.attrs, "lib",
                                   is_embedded ? "libvart-dpu-runner.so" : "librt-engine.so");
}

std::vector<std::string> encode_settings(const Attributes& attrs) {
  std::vector<std::string> settings;
  for (const auto& [key, value] : attrs) {
    if (const auto* flag = std::get_if<bool>(&value)) settings.push_back(fmt::format("b:{}={:d}", key, *flag));
    if (const auto* integer = std::get_if<std::int64_t>(&value))
      settings.push_back(fmt::format("i:{}={}", key, *integer));
    if (const auto* real = std::get_if<double>(&value)) settings.push_back(fmt::format("f:{}={}", key, *real));
    if (const auto* text = std::get_if<std::string>(&value)) settings.push_back(fmt::format("s:{}={}", key, *text));
  }
  if (settings.size() != attrs.size()) fail("VART's attrs must be booleans, numbers or strings");
  return settings;
}

struct Graph {
  const plugin::Table* table;
  std::unique_ptr<plugin::Graph, void (*)(plugin::Graph*)> handle;
  std::mutex mutex;  ///< creating a runner writes to the graph
};

/// One runner for each subgraph of the chain, with the runners' own buffers.
class RunnerChain final : public Bindings {
 public:
  RunnerChain(std::shared_ptr<Graph> graph, const SubgraphChain& chain) : graph_(std::move(graph)) {
    const plugin::Table& table = *graph_->table;
    std::map<std::string, Parts> first_with_name;
    for (const Subgraph& part : chain.parts) {
      const std::scoped_lock lock(graph_->mutex);
      const plugin::Runner* previous = steps_.empty() ? nullptr : steps_.back().runner.get();
      Step& step = steps_.emplace_back(
          Step{{table.create_runner(graph_->handle.get(), part.name.c_str(), previous), table.destroy_runner}, {}});
      if (!step.runner) fail("VART: {}", table.last_error());
      for (const Side side : {kInputs, kOutputs}) {
        plugin::Tensor tensor{};
        for (std::size_t index = 0; table.get_tensor(step.runner.get(), side, index, &tensor); ++index) {
          Parts parts;
          for (std::int32_t item = 0; item < tensor.batch; ++item) {
            parts.emplace_back(static_cast<std::byte*>(table.get_data(step.runner.get(), side, index, item)),
                               tensor.item_bytes);
          }
          const auto [first, is_new] = first_with_name.emplace(tensor.name, parts);
          if (first->second.size() != parts.size())
            fail("the runners of '{}' have different batch sizes; choose one subgraph", tensor.name);
          for (std::size_t item = 0; !is_new && item < parts.size(); ++item)
            step.copies.emplace_back(first->second[item], parts[item]);
        }
      }
    }
    for (const Side side : {kInputs, kOutputs}) {
      for (const TensorDesc& desc : get_tensors(chain, side)) {
        const auto found = std::ranges::find_if(first_with_name, [&](auto& entry) {
          return desc.name == entry.first || (desc.name_origin == Origin::user && desc.answers_to(entry.first));
        });
        if (found == first_with_name.end())
          fail("VART's runner has no {}; check that its release matches the compiler's", describe(desc));
        memory[side].push_back(found->second);
      }
    }
    runner_memory_ = memory;
  }

  void import_memory(Side side, std::size_t index, ExternalMemory& external) override {
    for (std::size_t offset = 0; std::span<std::byte>& part : memory[side][index]) {
      part = external.mapping.subspan(offset, part.size());
      offset += part.size();
    }
  }

  void run() override {
    copy_imported_memory(kInputs);
    for (const Step& step : steps_) {
      for (const auto& [from, to] : step.copies) std::ranges::copy(from, to.begin());
      if (!graph_->table->run(step.runner.get())) fail("VART: {}", graph_->table->last_error());
    }
    copy_imported_memory(kOutputs);
  }

 private:
  /// A runner has buffers of its own, so imported memory is copied to them, or from them.
  void copy_imported_memory(Side side) const {
    for (std::size_t index = 0; index < memory[side].size(); ++index) {
      for (std::size_t item = 0; const std::span imported : memory[side][index]) {
        const std::span own = runner_memory_[side][index][item++];
        if (imported.data() == own.data()) continue;
        std::ranges::copy(side == kInputs ? imported : own, (side == kInputs ? own : imported).begin());
      }
    }
  }

  using Copy = std::pair<std::span<std::byte>, std::span<std::byte>>;
  struct Step {
    std::unique_ptr<plugin::Runner, void (*)(plugin::Runner*)> runner;
    std::vector<Copy> copies;  ///< made before it runs
  };

  std::shared_ptr<Graph> graph_;
  std::vector<Step> steps_;
  std::array<std::vector<Parts>, 2> runner_memory_;
};

class VartBackend final : public Backend {
 public:
  VartBackend(const Library& library, const OpenArguments& arguments)
      : Backend({.owns_buffers = true}),
        chain_(find_subgraph_chain(arguments.loaded.model, arguments.options.subgraph)) {
    if (chain_.parts.empty()) fail("this xmodel is not compiled for a DPU; compile it with vai_c_xir");
    const File file = copy_to_memory_file(arguments.loaded.files.bytes);
    const std::string runner = choose_runner_library(arguments);
    const std::vector<std::string> settings = encode_settings(arguments.options.attrs);
    std::vector<std::string> command = {
        (std::filesystem::path(library.path()).parent_path() / plugin::kProbeProgram).string(), "/proc/self/fd/0",
        runner, std::to_string(chain_.parts.size())};
    for (const Subgraph& part : chain_.parts) command.push_back(part.name);
    command.insert(command.end(), settings.begin(), settings.end());
    run_probe(std::move(command), fileno(file.get()));

    const plugin::Table* (*get_table)() = nullptr;
    library.require(kVartPlugin.symbol, get_table);
    const plugin::Table* table = get_table();
    std::vector<const char*> pointers(settings.size() + 1);
    std::ranges::transform(settings, pointers.begin(), &std::string::c_str);
    const std::string path = fmt::format("/proc/self/fd/{}", fileno(file.get()));
    graph_.reset(new Graph{table,
                           {table->open(path.c_str(), runner.c_str(), pointers.data()), table->close},
                           {}});  // NOLINT(modernize-make-shared)
    if (!graph_->handle) fail("VART: {}", table->last_error());

    library_path = library.path();
    worker_count = std::max(arguments.options.workers, 1);
    first_bindings_ = std::make_unique<RunnerChain>(graph_, chain_);
    shape_sets = {chain_};
    for (std::size_t index = 0; auto& desc : shape_sets[0].inputs)
      adopt_runner_batch(first_bindings_->memory[kInputs][index++], desc);
    for (std::size_t index = 0; auto& desc : shape_sets[0].outputs)
      adopt_runner_batch(first_bindings_->memory[kOutputs][index++], desc);
  }

  std::unique_ptr<Bindings> bind(int /*worker*/) override {
    std::unique_lock lock(graph_->mutex);
    if (first_bindings_) return std::move(first_bindings_);
    lock.unlock();
    return std::make_unique<RunnerChain>(graph_, chain_);
  }

 private:
  /// The file says a batch of 1; the runner has one item for each of the DPU's engines, and each is dense.
  static void adopt_runner_batch(const Parts& parts, TensorDesc& desc) {
    Shape shape = desc.fixed_shape();
    if (!shape.empty()) shape[0] = std::ssize(parts);
    desc.shape = to_extents(shape);
    desc.memory = TensorDesc::dense(shape, desc.dtype).memory;
    if (parts.empty() || desc.layout().bytes != std::ssize(parts) * std::ssize(parts[0])) {
      fail("VART's buffer for {} has another size; check that its release matches the compiler's", describe(desc));
    }
  }

  SubgraphChain chain_;
  std::shared_ptr<Graph> graph_;
  std::unique_ptr<RunnerChain> first_bindings_;
};

}  // namespace

std::shared_ptr<Backend> open_vart(const OpenArguments& arguments, const LibrarySpec& library) {
  return std::make_shared<VartBackend>(Library(library, arguments.options.library), arguments);
}

}  // namespace npuio::backends
