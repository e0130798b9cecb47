#include "formats/formats.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "formats/movidius/movidius.hpp"
#include "formats/onnx/onnx.hpp"
#include "formats/rknn/rknn.hpp"
#include "formats/tflite/tflite.hpp"
#include "formats/tidl/tidl.hpp"
#include "formats/xmodel/xmodel.hpp"
#include "tensor/features.hpp"

namespace npuio {
namespace {

namespace fs = std::filesystem;

struct FileFormat {
  bool (*recognises)(const Source&);
  Model (*read)(const ModelFiles&);
  /// Adds what the model says about its tensors' meaning. May be null.
  void (*import_meaning)(const ModelFiles&, Model&) = nullptr;
};

/// Formats with a magic number come first, those known by their structure last.
constexpr std::array kFileFormats = {
    FileFormat{rknn::recognises, if_feature_enabled("rknn", rknn::read),
               if_feature_enabled("rknn", rknn::import_meaning)},
    FileFormat{tflite::recognises, if_feature_enabled("tflite", tflite::read),
               if_feature_enabled("tflite", tflite::import_meaning)},
    FileFormat{movidius::is_blob, if_feature_enabled("movidius", movidius::read_blob)},
    FileFormat{movidius::is_superblob, if_feature_enabled("movidius", movidius::read_superblob)},
    FileFormat{movidius::is_ncsdk2, if_feature_enabled("movidius", movidius::read_ncsdk2)},
    FileFormat{movidius::is_ncsdk1, if_feature_enabled("movidius", movidius::read_ncsdk1)},
    FileFormat{onnx::recognises, if_feature_enabled("onnx", onnx::read),
               if_feature_enabled("onnx", onnx::import_meaning)},
    FileFormat{xmodel::recognises, if_feature_enabled("xmodel", xmodel::read),
               if_feature_enabled("xmodel", xmodel::import_meaning)},
    FileFormat{tidl::is_descriptor, if_feature_enabled("tidl", tidl::read_descriptor),
               if_feature_enabled("tidl", tidl::import_descriptor_meaning)},
};

using FileReader = Model (*)(const ModelFiles&);

/// A model of several files, in a directory or an archive.
struct DirectoryFormat {
  bool (*recognises)(const FileTree&);
  /// `read_file` reads a member of any file format.
  LoadedModel (*read)(const std::shared_ptr<FileTree>&, FileReader read_file);
  std::string_view marker;  ///< the file that identifies it, for messages
};

LoadedModel read_tidl_directory(const std::shared_ptr<FileTree>& tree, FileReader read_file) {
  return {tidl::read_model_directory(*tree, read_file), {.tree = tree}};
}

bool is_nn_archive(const FileTree& tree) { return movidius::find_archived_model(tree).has_value(); }

LoadedModel read_nn_archive(const std::shared_ptr<FileTree>& tree, FileReader read_file) {
  const std::string member = movidius::find_archived_model(*tree).value();
  const ModelFiles files{with_error_context(member, [&] { return tree->open(member); }), tree, member};
  Model model = with_error_context(member, [&] { return read_file(files); });
  import_or_warn(model, [&] { movidius::apply_archive_config(*tree, model); });
  return {std::move(model), files};
}

constexpr std::array kDirectoryFormats = {
    DirectoryFormat{tidl::is_model_directory, if_feature_enabled("tidl", read_tidl_directory),
                    "a TIDL descriptor (*tidl_io*.bin)"},
    DirectoryFormat{is_nn_archive, read_nn_archive, "an NN Archive's config.json"},
};

struct UnsupportedFormat {
  std::uint64_t offset;
  std::string_view magic;
  std::string_view explanation;
};

constexpr std::array kUnsupportedFormats = {
    UnsupportedFormat{0, "version https://git-lfs", "this is a Git LFS pointer, not the model; run `git lfs pull`"},
    UnsupportedFormat{0, "CYPTRKNN", "this RKNN model is encrypted; use the file that it was made from"},
    UnsupportedFormat{0, "RKNX",
                      "this is an RKNN3 container, which is newer than npuio's reader; use the source model"},
    UnsupportedFormat{4, "BLOB", "this is a VPUX blob, which npuio does not read; use the source model"},
    UnsupportedFormat{4, "ORTM", "this is ONNX Runtime's .ort format, which npuio does not read; use the .onnx file"},
    UnsupportedFormat{0, "\x01HEF", "this is a Hailo HEF file, which npuio does not read; use the source model"},
    UnsupportedFormat{0, "GGUF", "this is a GGUF file, which npuio does not read; export the model to ONNX"},
    UnsupportedFormat{0, "\x89HDF",
                      "this is an HDF5 (Keras) file, which npuio does not read; export it to ONNX or TFLite"},
    UnsupportedFormat{
        0, "PK\x03\x04",
        "this is a zip file, which npuio does not read; unpack it, or export a PyTorch or Keras checkpoint to ONNX"},
    UnsupportedFormat{0, "<!DOCTYPE html", "this is a web page, not a model; download the raw file"},
    UnsupportedFormat{0, "<!doctype html", "this is a web page, not a model; download the raw file"},
    UnsupportedFormat{0, "<?xml", "this is XML, which npuio does not read; for OpenVINO, give the compiled .blob"},
    UnsupportedFormat{0, "\x89PNG", "this is an image, not a model; check the order of the arguments"},
    UnsupportedFormat{0, "\xff\xd8\xff", "this is an image, not a model; check the order of the arguments"},
};

Model read_file(const ModelFiles& files) {
  if (files.bytes.size() == 0) fail("the file is empty; download or export it again");
  for (const auto& unsupported : kUnsupportedFormats) {
    if (files.bytes.has_at(unsupported.offset, unsupported.magic)) fail("{}", unsupported.explanation);
  }
  for (const auto& format : kFileFormats) {
    if (!format.recognises(files.bytes)) continue;
    Model model = require_feature(format.read)(files);
    finish(model);
    if (format.import_meaning != nullptr) import_or_warn(model, [&] { format.import_meaning(files, model); });
    return model;
  }
  tidl::reject_network_file(files.bytes);
  fail(
      "this is not a model format that npuio reads, or it is truncated; give an ONNX, TFLite, RKNN, TIDL, xmodel, "
      "NCSDK "
      "or Myriad model");
}

LoadedModel read_directory(const std::shared_ptr<FileTree>& tree) {
  std::vector<std::string_view> markers;
  for (const DirectoryFormat& format : kDirectoryFormats) {
    if (format.recognises(*tree)) return require_feature(format.read)(tree, read_file);
    markers.push_back(format.marker);
  }
  fail("it holds neither {}; give the model file itself", fmt::to_string(fmt::join(markers, " nor ")));
}

LoadedModel read_file_or_archive(const ModelFiles& files) {
  if (FileTree::is_archive(files.bytes))
    return read_directory(require_feature(if_feature_enabled("archives", FileTree::open_archive))(files.bytes));
  return {read_file(files), files};
}

}  // namespace

LoadedModel read_model(const fs::path& path) {
  std::error_code unreadable;  // Source::open reports it
  if (fs::is_directory(path, unreadable)) return read_directory(FileTree::open_directory(tidl::find_model_root(path)));
  return read_file_or_archive(
      {Source::open(path), FileTree::open_directory(path.parent_path()), path.filename().string()});
}

bool is_source_format(std::string_view format) { return format == "onnx" || format == "tflite"; }

LoadedModel read_model(const Source& bytes) { return read_file_or_archive({.bytes = bytes}); }

}  // namespace npuio
