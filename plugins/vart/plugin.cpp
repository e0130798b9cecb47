// The only code that is compiled against VART. It checks what can be checked before VART would abort.
#include "backends/vart/plugin.hpp"

#include <array>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vart/runner_ext.hpp>
#include <vector>
#include <xir/attrs/attrs.hpp>
#include <xir/graph/graph.hpp>

namespace npuio::vart_plugin {

using Libraries = std::map<std::string, std::string>;

struct Graph {
  std::unique_ptr<xir::Graph> graph;
  std::unique_ptr<xir::Attrs> attrs;
  std::string library;
};

struct Port {
  vart::TensorBuffer* buffer;
  std::string name;
  std::vector<std::int32_t> shape;
  std::size_t item_bytes;
  std::vector<char> staging;  ///< for a buffer in the device's own memory
};

struct Runner {
  std::shared_ptr<xir::Attrs> attrs;  ///< outlives `runner`
  std::unique_ptr<vart::Runner> runner;
  std::array<std::vector<vart::TensorBuffer*>, 2> buffers;
  std::array<std::vector<Port>, 2> ports;
};

namespace {

std::string& get_error_text() {
  thread_local std::string text;
  return text;
}

/// No exception crosses the plug-in's boundary.
template <class Work>
auto catch_errors(const Work& work) -> decltype(work()) {
  try {
    return work();
  } catch (const std::exception& error) {
    get_error_text() = error.what();
    return {};
  }
}

void apply_setting(const std::string& setting, xir::Attrs& attrs) {
  const auto equals = setting.find('=');
  const std::string key = setting.substr(2, equals - 2);
  const std::string value = setting.substr(equals + 1);
  // VART reads its own keys for devices and batches as size_t, and would abort on another type.
  if (setting[0] == 'i' && key.rfind("__", 0) == 0) {
    attrs.set_attr<std::size_t>(key, std::stoull(value));
  } else if (setting[0] == 'i') {
    attrs.set_attr<int>(key, std::stoi(value));
  }
  if (setting[0] == 'b') attrs.set_attr<bool>(key, value == "1");
  if (setting[0] == 'f') attrs.set_attr<float>(key, std::stof(value));
  if (setting[0] == 's') attrs.set_attr<std::string>(key, value);
}

Graph* open(const char* path, const char* library, const char* const* settings) {
  return catch_errors([&] {
    auto graph = std::make_unique<Graph>(Graph{xir::Graph::deserialize(path), xir::Attrs::create(), library});
    for (; *settings != nullptr; ++settings) apply_setting(*settings, *graph->attrs);
    graph->attrs->set_attr<Libraries>("lib", {{"DPU", library}});
    if (!graph->attrs->has_attr("mode")) graph->attrs->set_attr<std::string>("mode", "run");
    return graph.release();
  });
}

Port describe_port(vart::TensorBuffer* buffer) {
  const xir::Tensor& tensor = *buffer->get_tensor();
  Port port{buffer, tensor.get_name(), tensor.get_shape(), 0, {}};
  if (port.shape.empty() || port.shape[0] < 1) throw std::runtime_error("the tensor '" + port.name + "' has no batch");
  port.item_bytes = static_cast<std::size_t>(tensor.get_data_size()) / port.shape[0];
  if (buffer->get_location() > vart::TensorBuffer::location_t::HOST_PHY)
    port.staging.resize(port.item_bytes * port.shape[0]);
  return port;
}

Runner* create_runner(Graph* graph, const char* name, const Runner* previous) {
  return catch_errors([&] {
    xir::Subgraph* subgraph = nullptr;
    for (xir::Subgraph* child : graph->graph->get_root_subgraph()->get_children()) {
      if (child->get_name() == name) subgraph = child;
    }
    if (subgraph == nullptr) throw std::runtime_error(std::string("there is no subgraph '") + name + "'");
    subgraph->set_attr<Libraries>("runner", {{graph->attrs->get_attr<std::string>("mode"), graph->library}});
    auto runner = std::make_unique<Runner>();
    runner->attrs = previous == nullptr ? xir::Attrs::clone(graph->attrs.get()) : previous->attrs;
    runner->runner = vart::Runner::create_runner_with_attrs(subgraph, runner->attrs.get());
    auto* extended = dynamic_cast<vart::RunnerExt*>(runner->runner.get());
    if (extended == nullptr)
      throw std::runtime_error(graph->library + " makes runners that have no buffers of their own");
    runner->buffers = {extended->get_inputs(), extended->get_outputs()};
    for (const int side : {0, 1}) {
      if (runner->buffers[side].empty()) throw std::runtime_error("the runner has no inputs or no outputs");
      for (vart::TensorBuffer* buffer : runner->buffers[side]) runner->ports[side].push_back(describe_port(buffer));
    }
    return runner.release();
  });
}

bool get_tensor(Runner* runner, int side, std::size_t index, Tensor* tensor) {
  if (index >= runner->ports[side].size()) return false;
  const Port& port = runner->ports[side][index];
  *tensor = {port.name.c_str(), port.shape[0], port.item_bytes};
  return true;
}

void* get_data(Runner* runner, int side, std::size_t index, std::int32_t item) {
  Port& port = runner->ports[side][index];
  if (!port.staging.empty()) return &port.staging[item * port.item_bytes];
  std::vector<std::int32_t> position(port.shape.size());  // an index of less than full rank crashes
  position[0] = item;
  return reinterpret_cast<void*>(port.buffer->data(position).first);  // NOLINT(performance-no-int-to-ptr)
}

/// A sync takes the size of one item, and covers them all.
void sync_port(Port& port, int side) {
  const bool is_input = side == 0;
  if (port.staging.empty() && is_input) port.buffer->sync_for_write(0, port.item_bytes);
  if (port.staging.empty() && !is_input) port.buffer->sync_for_read(0, port.item_bytes);
  for (std::size_t item = 0; item * port.item_bytes < port.staging.size(); ++item) {
    char* host = &port.staging[item * port.item_bytes];
    if (is_input) port.buffer->copy_from_host(item, host, port.item_bytes, 0);
    if (!is_input) port.buffer->copy_to_host(item, host, port.item_bytes, 0);
  }
}

bool run(Runner* runner) {
  return catch_errors([&] {
    for (Port& port : runner->ports[0]) sync_port(port, 0);
    const auto [job, started] = runner->runner->execute_async(runner->buffers[0], runner->buffers[1]);
    const int status = started != 0 ? started : runner->runner->wait(static_cast<int>(job), -1);
    if (status != 0) throw std::runtime_error("the runner returned the status " + std::to_string(status));
    for (Port& port : runner->ports[1]) sync_port(port, 1);
    return true;
  });
}

}  // namespace
}  // namespace npuio::vart_plugin

const npuio::vart_plugin::Table* npuio_vart_plugin_2() {
  namespace plugin = npuio::vart_plugin;
  static const plugin::Table table{plugin::open,          [](plugin::Graph* graph) { delete graph; },
                                   plugin::create_runner, [](plugin::Runner* runner) { delete runner; },
                                   plugin::get_tensor,    plugin::get_data,
                                   plugin::run,           [] { return plugin::get_error_text().c_str(); }};
  return &table;
}
