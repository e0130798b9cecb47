// Lists each DPU subgraph's tensors as libxir reports them, one JSON list per line.
#include <iomanip>
#include <iostream>
#include <xir/graph/graph.hpp>

int main(int /*argc*/, char** argv) {  // NOLINT(bugprone-exception-escape)
  const auto graph = xir::Graph::deserialize(argv[1]);
  for (const xir::Subgraph* part : graph->get_root_subgraph()->get_children()) {
    if (part->get_attr<std::string>("device") != "DPU") continue;
    for (const int side : {0, 1}) {
      for (const xir::Tensor* tensor : side == 0 ? part->get_input_tensors() : part->get_output_tensors()) {
        std::cout << '[' << std::quoted(part->get_name()) << ',' << side << ',' << std::quoted(tensor->get_name())
                  << ',' << tensor->get_attr<int>("fix_point");
        for (const int extent : tensor->get_shape()) std::cout << ',' << extent;
        std::cout << "]\n";
      }
    }
  }
}
