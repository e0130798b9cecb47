// YAML through yaml-cpp's events, so that aliases and nesting are bounded while they are read.
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <map>
#include <sstream>

#include "formats/common/document.hpp"
#include "tensor/limits.hpp"
#include "tensor/text.hpp"

namespace npuio {
namespace {

enum class Dialect : std::uint8_t { strict, vendor };

/// YAML 1.1's octal integers, such as 0644.
std::optional<Document> parse_octal(const std::string& text) {
  const bool is_octal = text.size() > 1 && text[0] == '0' && text.find_first_not_of("01234567") == std::string::npos;
  if (!is_octal) return std::nullopt;
  Document number = parse_scalar("0o" + text);
  number.source_text = std::make_shared<const std::string>(text);
  return number;
}

/// Whether a scalar's type follows from its text. yaml-cpp tags a plain scalar "?" and a quoted one "!".
bool has_resolvable_tag(std::string_view tag) {
  return tag == "?" || tag == "tag:yaml.org,2002:int" || tag == "tag:yaml.org,2002:float" ||
         tag == "tag:yaml.org,2002:bool";
}

/// Copies the keys that `map` lacks from `sources`, which is a map or a list of maps. The earliest source wins.
void merge_maps(const Document& sources, const YAML::Mark& mark, Document& map) {
  for (const Document* source : as_items(sources)) {
    if (!source->is_object())
      fail("line {}: the merge key '<<' needs a map or a list of maps; give an alias of one", mark.line + 1);
    for (const auto& item : source->items()) map.emplace(item.key(), item.value());
  }
}

class TreeBuilder final : public YAML::EventHandler {
 public:
  explicit TreeBuilder(Dialect dialect) : dialect_(dialect) {}

  Document take_root() { return std::move(root_); }

  void OnDocumentStart(const YAML::Mark& /*mark*/) override { anchors_.clear(); }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override { add({nullptr, 1, 0}, anchor, mark); }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    constexpr std::size_t kBytesPerValue = 64;  // long strings count as several values
    const bool is_merge_key = tag == "?" && value == "<<";
    add({resolve_scalar(tag, value), 1 + (value.size() / kBytesPerValue), 0, is_merge_key}, anchor, mark);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const Node& node = anchors_[anchor];
    limits::kDocumentValues.check(values_ += node.values);
    limits::kNesting.check(open_.size() + node.depth);
    add(node, YAML::NullAnchor, mark);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(Document::array(), anchor, mark);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(Document::object(), anchor, mark);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Node {
    Document value;
    std::uint64_t values = 1;
    std::uint64_t depth = 0;
    bool is_merge_key = false;
  };
  struct OpenNode {
    Node node;
    YAML::anchor_t anchor;
    YAML::Mark mark;
    std::optional<std::string> key;
    bool is_merging = false;  ///< whether `key` is the merge key
    Document merge_sources = Document::array();
  };

  [[nodiscard]] Document resolve_scalar(const std::string& tag, const std::string& text) const {
    if (!has_resolvable_tag(tag)) return to_valid_utf8(text);
    const auto octal = dialect_ == Dialect::vendor ? parse_octal(text) : std::nullopt;
    return octal ? *octal : parse_scalar(text);
  }

  void open(Document container, YAML::anchor_t anchor, const YAML::Mark& mark) {
    limits::kNesting.check(open_.size() + 1);
    open_.push_back({{std::move(container), 1, 1}, anchor, mark, std::nullopt});
  }

  void close() {
    OpenNode closed = std::move(open_.back());
    open_.pop_back();
    merge_maps(closed.merge_sources, closed.mark, closed.node.value);
    add(std::move(closed.node), closed.anchor, closed.mark);
  }

  void add(Node node, YAML::anchor_t anchor, const YAML::Mark& mark) {
    limits::kDocumentValues.check(values_ += anchor == YAML::NullAnchor ? 1 : node.values);
    if (anchor != YAML::NullAnchor) anchors_[anchor] = node;
    if (open_.empty()) {
      set_root(std::move(node.value), mark);
      return;
    }
    OpenNode& parent = open_.back();
    parent.node.values += node.values;
    parent.node.depth = std::max(parent.node.depth, node.depth + 1);
    if (parent.node.value.is_array()) {
      parent.node.value.push_back(std::move(node.value));
    } else if (parent.key && parent.is_merging) {
      for (const Document* source : as_items(node.value)) parent.merge_sources.push_back(*source);
      parent.key.reset();
    } else if (parent.key) {
      parent.node.value[*parent.key] = std::move(node.value);
      parent.key.reset();
    } else {
      parent.key = as_string(node.value);
      parent.is_merging = node.is_merge_key;
      if (dialect_ == Dialect::strict && parent.node.value.contains(*parent.key)) {
        fail("line {}: the key '{}' appears twice; keep one of them", mark.line + 1, *parent.key);
      }
    }
  }

  /// An empty document, as after a final "---", is skipped.
  void set_root(Document value, const YAML::Mark& mark) {
    if (value.is_null()) return;
    if (!root_.is_null())
      fail("line {}: a second YAML document starts here; remove the '---' or '...' line before it", mark.line + 1);
    root_ = std::move(value);
  }

  Dialect dialect_;
  Document root_;
  std::vector<OpenNode> open_;
  std::map<YAML::anchor_t, Node> anchors_;
  std::uint64_t values_ = 0;
};

Document parse_dialect(std::string_view text, Dialect dialect) {
  limits::kSidecarFileBytes.check(text.size());
  std::istringstream stream{std::string(text)};
  TreeBuilder builder(dialect);
  try {
    YAML::Parser parser(stream);
    // yaml-cpp reports an endless series of empty documents at a stray ',', so their count is bounded.
    constexpr int kMaxDocumentCount = 16;
    for (int count = 1; parser.HandleNextDocument(builder); ++count) {
      if (count == kMaxDocumentCount)
        fail("invalid YAML (text outside the document); remove any ',' or '---' before and after it");
    }
  } catch (const YAML::Exception& error) {
    fail(
        "line {}: invalid YAML ({}); correct that line, and check for tabs, non-breaking spaces and lone carriage "
        "returns",
        error.mark.line + 1, error.msg);
  }
  return builder.take_root();
}

}  // namespace

Document parse_yaml(std::string_view text) { return parse_dialect(text, Dialect::strict); }
Document parse_vendor_yaml(std::string_view text) { return parse_dialect(text, Dialect::vendor); }

}  // namespace npuio
