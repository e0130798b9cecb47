#include "formats/rknn/rknn.hpp"

#include "formats/rknn/container.hpp"
#include "tensor/fail.hpp"

namespace npuio::rknn {
namespace {

constexpr std::uint64_t kMiniFlag = 0x1000;
constexpr std::uint64_t kNewestVersion = 6;
constexpr std::uint64_t kMiniVersion = 4;  // the only one of which samples exist
constexpr std::uint64_t kShortHeaderBytes = 24;
constexpr std::uint64_t kLongHeaderBytes = 64;

/// A section is a 64-bit size and that many bytes.
Source section_at(const Source& file, std::uint64_t offset) {
  return file.slice(offset + sizeof(std::uint64_t), file.get<std::uint64_t>(offset));
}

}  // namespace

bool recognises(const Source& source) { return source.has_at(0, std::string_view("RKNN\0\0\0\0", 8)); }

Container read_container(const Source& file) {
  Container container;
  container.version = file.get<std::uint64_t>(8);
  container.is_mini = (container.version & kMiniFlag) != 0;
  const std::uint64_t number = container.version & ~kMiniFlag;
  if (container.is_mini ? number != kMiniVersion : number == 0 || number > kNewestVersion) {
    fail(
        "RKNN container version {:#x} is {} than those npuio knows (1 to {}, and {:#x}); export the model with "
        "rknn-toolkit2 1.6 to 2.5",
        container.version, container.is_mini && number < kMiniVersion ? "older" : "newer", kNewestVersion,
        kMiniFlag | kMiniVersion);
  }
  const auto data_bytes = file.get<std::uint64_t>(16);
  file.require(kShortHeaderBytes, data_bytes);
  // Version 2 is used by both toolkits, and only toolkit2 is known to pad the header.
  const bool json_follows_short = file.has_at(kShortHeaderBytes + data_bytes + sizeof(std::uint64_t), "{");
  const bool is_long =
      number > 1 && data_bytes > 0 && (number > 2 || file.has_at(kLongHeaderBytes + 4, "RKNN") || !json_follows_short);
  const std::uint64_t start = is_long ? kLongHeaderBytes : kShortHeaderBytes;
  container.data = file.slice(start, data_bytes);
  container.json = section_at(file, start + data_bytes);
  // Custom operators of toolkit 1 follow in two more sections.
  const std::uint64_t end = start + data_bytes + sizeof(std::uint64_t) + container.json.size();
  if (file.has_at(end + sizeof(std::uint64_t), "[")) {
    section_at(file, end + sizeof(std::uint64_t) + section_at(file, end).size());
  }
  return container;
}

Model read(const ModelFiles& files) {
  const Container container = read_container(files.bytes);
  Model model =
      container.is_mini || container.data.has_at(4, "RKNN") ? read_toolkit2(container) : read_toolkit1(container);
  model.format = "rknn";
  model.vendor.emplace_back("container_version", static_cast<std::int64_t>(container.version));
  return model;
}

}  // namespace npuio::rknn
