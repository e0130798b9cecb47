#pragma once

#include "formats/common/reader.hpp"

namespace npuio::movidius {

constexpr std::uint64_t kWordBytes = 4;

bool is_ncsdk1(const Source& source);
Model read_ncsdk1(const ModelFiles& files);

bool is_ncsdk2(const Source& source);
Model read_ncsdk2(const ModelFiles& files);

bool is_blob(const Source& source);
Model read_blob(const ModelFiles& files);

bool is_superblob(const Source& source);
Model read_superblob(const ModelFiles& files);

/// The member of a Luxonis NN Archive that holds the model; nothing if `tree` is not such an archive.
std::optional<std::string> find_archived_model(const FileTree& tree);
/// Adds what the archive's config.json declares: axes, source types, pre-processing and the head.
void apply_archive_config(const FileTree& tree, Model& model);

}  // namespace npuio::movidius
