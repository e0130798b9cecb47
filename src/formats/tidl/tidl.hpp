#pragma once

#include <filesystem>

#include "formats/common/reader.hpp"

namespace npuio::tidl {

/// Whether the bytes start as an I/O descriptor does. It has no magic number, and its size may still be unknown.
bool is_descriptor(const Source& source);
Model read_descriptor(const ModelFiles& files);

/// What descriptors alone say about detection outputs.
void import_descriptor_meaning(const ModelFiles& files, Model& model);

/// Throws a message that points to the descriptor if `source` is a compiled network file.
void reject_network_file(const Source& source);

/// For an `artifacts` directory, the model directory around it if that holds the sidecar files; else `directory`.
std::filesystem::path find_model_root(const std::filesystem::path& directory);

/// Whether the directory holds a descriptor or one of TI's sidecar files.
bool is_model_directory(const FileTree& tree);

/// `read_source` reads the ONNX or TFLite model that the directory may hold.
using SourceReader = Model (*)(const ModelFiles&);
Model read_model_directory(const FileTree& tree, SourceReader read_source);

}  // namespace npuio::tidl
