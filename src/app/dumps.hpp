// Dump files of a device's outputs: detects their layout, and reads them frame by frame.
#pragma once

#include <string>
#include <vector>

#include "formats/common/source.hpp"
#include "npuio/check.hpp"

namespace npuio::app {

class Dumps {
 public:
  /// There is one file for each output, or each file holds whole frames. An empty `form` is chosen by size.
  Dumps(std::span<const TensorDesc> outputs, std::span<const DumpData> dumps, std::string_view form);

  [[nodiscard]] std::string_view get_form() const { return form_; }
  /// The outputs as they are stored in these files.
  [[nodiscard]] const std::vector<TensorDesc>& get_descs() const { return descs_; }
  [[nodiscard]] std::int64_t get_frame_count() const { return frame_count_; }
  /// Whether the files' sizes showed that they were not in the outputs' order.
  [[nodiscard]] bool were_reordered() const { return were_reordered_; }

  /// The buffers are valid until the next call.
  std::vector<std::span<const std::byte>> read_frame(std::int64_t frame);

  struct File {
    DumpData data;
    std::string name;
    std::int64_t bytes;
  };
  /// An output's file index, and its byte offset in each frame of that file.
  struct Location {
    std::size_t file = 0;
    std::int64_t offset = 0;
    std::int64_t frame_bytes = 0;
  };

 private:
  bool read_npy_files(std::span<const TensorDesc> outputs);

  std::vector<File> files_;
  std::string form_;
  std::vector<TensorDesc> descs_;
  std::vector<Location> locations_;
  bool is_joined_ = false;  ///< each file holds all the outputs
  bool were_reordered_ = false;
  std::int64_t frame_count_ = 0;
  std::vector<Value> buffers_;
};

}  // namespace npuio::app
