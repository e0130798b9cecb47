// A zip file, as a FileTree.
#include <map>

#include "formats/common/archive_reader.hpp"
#include "formats/common/file_tree.hpp"
#include "tensor/limits.hpp"

namespace npuio {
namespace {

class ZipFileTree final : public FileTree {
 public:
  explicit ZipFileTree(Source source) : source_(std::move(source)) {
    int index = 0;
    for (ArchiveReader reader(source_, ArchiveFormat::zip); reader.advance(); ++index)
      members_[reader.get_name()] = {index, reader.get_size()};
    for (const auto& member : members_) files_.push_back(member.first);
  }

  [[nodiscard]] const std::vector<std::string>& files() const override { return files_; }
  [[nodiscard]] bool has(const std::string& file) const override { return members_.contains(file); }
  [[nodiscard]] std::uint64_t get_size(const std::string& file) const override { return members_.at(file).bytes; }

  [[nodiscard]] Source open(const std::string& file) const override {
    limits::kSidecarFileBytes.check(get_size(file));
    ArchiveReader reader(source_, ArchiveFormat::zip);
    reader.advance_to(members_.at(file).index);
    return reader.read_content();
  }

 private:
  struct Member {
    int index = 0;
    std::uint64_t bytes = 0;
  };

  [[nodiscard]] bool links_outside(const std::string& /*file*/) const override { return false; }

  Source source_;
  std::map<std::string, Member> members_;
  std::vector<std::string> files_;
};

}  // namespace

std::shared_ptr<FileTree> FileTree::open_zip(const Source& zip) { return std::make_shared<ZipFileTree>(zip); }

}  // namespace npuio
