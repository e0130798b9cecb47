// Images and arrays, from files or memory, as a model's inputs.
#pragma once

#include <filesystem>

#include "app/image_file.hpp"
#include "npuio/check.hpp"

namespace npuio::app {

struct Input {
  std::string name;  ///< for messages
  std::optional<Image> image;
  std::optional<Frame> frame;
  Value array;  ///< unless there is a frame
};

/// Reads a file, or wraps a frame or an array.
Input load_input(const InputData& data);

/// Replaces each directory with the images and .npy files in it, sorted by name.
std::vector<std::filesystem::path> expand_directories(std::span<const std::filesystem::path> paths);

/// Throws unless there is one item for each input, or several such sets.
std::size_t count_input_sets(std::span<const TensorDesc> inputs, std::size_t items);

/// An array of pixels (height, width, channels) for an image input that has another shape, as a frame.
std::optional<Frame> get_frame(const Input& input, const TensorDesc& desc);

/// Files are mostly saved in NumPy's default types. A float array is not converted to an integer type.
Value convert_dtype(const Value& array, DType dtype);

/// Writes inputs in the layout and dtype of one descriptor, as a session would.
class Packer {
 public:
  Packer(TensorDesc desc, const SessionOptions& options) : desc_(std::move(desc)), options_(options) {}

  /// The bytes, and the descriptor with any dynamic extents fixed.
  std::pair<Value, TensorDesc> operator()(const Input& input);

 private:
  TensorDesc desc_;
  SessionOptions options_;
  std::optional<Preprocessor> pre_;
};

}  // namespace npuio::app
