// A tar archive, plain or compressed, as a FileTree.
#include <map>

#include "formats/common/archive_reader.hpp"
#include "formats/common/file_tree.hpp"
#include "tensor/limits.hpp"

namespace npuio {
namespace {

/// Members are cached during the first pass up to this total; opening a later one costs a second pass.
constexpr std::uint64_t kMemberCacheBytes = 48 * limits::kMiB;

class TarFileTree final : public FileTree {
 public:
  explicit TarFileTree(Source source) : source_(std::move(source)) {
    std::uint64_t cached_bytes = 0;
    int index = 0;
    for (ArchiveReader reader(source_, ArchiveFormat::tar); reader.advance(); ++index) {
      const std::string name = std::filesystem::path(reader.get_name()).lexically_normal().generic_string();
      Member& member = members_[name] = {index, reader.get_size(), std::nullopt};
      if (cached_bytes + member.bytes <= kMemberCacheBytes) {
        cached_bytes += member.bytes;
        member.content = reader.read_content();
      }
    }
    for (const auto& member : members_) files_.push_back(member.first);
  }

  [[nodiscard]] const std::vector<std::string>& files() const override { return files_; }
  [[nodiscard]] bool has(const std::string& file) const override { return members_.contains(file); }
  [[nodiscard]] std::uint64_t get_size(const std::string& file) const override { return members_.at(file).bytes; }
  [[nodiscard]] bool is_cached(const std::string& file) const override { return members_.at(file).content.has_value(); }

  [[nodiscard]] Source open(const std::string& file) const override {
    const Member& member = members_.at(file);
    if (member.content) return *member.content;
    limits::kMemberBytes.check(member.bytes);
    ArchiveReader reader(source_, ArchiveFormat::tar);
    reader.advance_to(member.index);
    return reader.read_content();
  }

 private:
  struct Member {
    int index = 0;
    std::uint64_t bytes = 0;
    std::optional<Source> content;
  };

  [[nodiscard]] bool links_outside(const std::string& /*file*/) const override { return false; }

  Source source_;
  std::map<std::string, Member> members_;
  std::vector<std::string> files_;
};

}  // namespace

std::shared_ptr<FileTree> FileTree::open_archive(const Source& archive) {
  return std::make_shared<TarFileTree>(archive);
}

}  // namespace npuio
