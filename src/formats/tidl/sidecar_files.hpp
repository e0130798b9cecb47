// Finding and parsing the text files that TI's tools leave beside the descriptors.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "formats/common/document.hpp"
#include "formats/common/file_tree.hpp"
#include "npuio/model.hpp"

namespace npuio::tidl {

/// The files of one compiled model inside a directory.
class Artifacts {
 public:
  /// Throws if there is no descriptor, or if the directory holds several models.
  explicit Artifacts(const FileTree& tree);

  [[nodiscard]] const FileTree& get_tree() const { return *tree_; }
  [[nodiscard]] const std::vector<std::string>& descriptors() const { return descriptors_; }
  /// The directory that paths in the sidecar files are relative to.
  [[nodiscard]] const std::string& root() const { return root_; }

  /// The files of this model whose names end in `suffix`.
  [[nodiscard]] std::vector<std::string> find_all(std::string_view suffix) const;
  [[nodiscard]] std::optional<std::string> find(std::string_view suffix) const;

  /// param.yaml, with its missing keys taken from config.yaml. Null if there is neither.
  [[nodiscard]] Document read_parameters() const;

  /// The compiled network that goes with a descriptor, whether or not it is there.
  static std::string get_network_path(const std::string& descriptor);

 private:
  const FileTree* tree_;
  std::vector<std::string> descriptors_;
  std::string directory_;
  std::string root_;
};

bool is_descriptor_name(std::string_view file);

/// The ONNX or TFLite file that the model was compiled from, if it is inside the directory.
std::optional<std::string> find_source_model(const Artifacts& artifacts, const Document& parameters);

/// How the ONNX Runtime provider partitioned the source graph.
struct Partition {
  struct Part {
    std::string stem;
    std::vector<std::string> inputs;
  };
  std::vector<Part> parts;
  std::optional<std::int64_t> cpu_nodes;
};
Partition read_partition(const Artifacts& artifacts);

/// Layer types by data id, from the import log of one descriptor's network. A data conversion has its input's type.
std::map<std::int64_t, std::string> read_layer_types(const Artifacts& artifacts, const std::string& descriptor);

/// Adds what param.yaml, the prototxt and the label files say.
void import_directory_meaning(const Artifacts& artifacts, const Document& parameters, Model& model);

}  // namespace npuio::tidl
