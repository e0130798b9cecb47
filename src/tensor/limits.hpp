// The limits that docs/limits.md lists. Each is far above any real model.
#pragma once

#include <cstdint>
#include <string_view>

#include "tensor/fail.hpp"

namespace npuio {

struct Limit {
  std::uint64_t maximum;
  std::string_view description;

  void check(std::uint64_t value) const {
    if (value > maximum) {
      fail("{} is {}, over the limit of {}; if that is intended, report it so that the limit can be raised",
           description, value, maximum);
    }
  }
};

namespace limits {
constexpr std::uint64_t kKiB = 1024;
constexpr std::uint64_t kMiB = 1024 * kKiB;

constexpr Limit kRank{32, "a tensor's rank"};
constexpr Limit kTensorBytes{1024 * 1024 * kMiB, "a tensor's size in bytes"};
constexpr Limit kTensors{65536, "the number of inputs and outputs"};
constexpr Limit kOperators{1000000, "the number of operators and constants"};
constexpr Limit kNameBytes{64 * kKiB, "a name's length in bytes"};
constexpr Limit kMetadataBytes{32 * kMiB, "the size of the model's metadata in bytes"};
constexpr Limit kSidecarFileBytes{4 * kMiB, "a sidecar file's size in bytes"};
constexpr Limit kDocumentValues{1000000, "the number of values in the metadata"};
constexpr Limit kLabels{1000000, "the number of labels"};
constexpr Limit kNesting{64, "the depth of nesting"};
constexpr Limit kFiles{20000, "the number of files"};
constexpr Limit kArchiveBytes{1024 * kMiB, "the archive's unpacked size in bytes"};
constexpr Limit kMemberBytes{256 * kMiB, "the size in bytes of an archive member that must be read"};
constexpr Limit kImageSide{32768, "an image's width or height"};
constexpr Limit kImagePixels{256 * kMiB, "an image's number of pixels"};
}  // namespace limits

}  // namespace npuio
