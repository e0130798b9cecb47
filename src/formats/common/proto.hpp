// A cursor over the protobuf wire format. It seeks past the fields that are not requested, which a
// library that parses from memory cannot do, so a model's weights are never read.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "formats/common/source.hpp"
#include "tensor/limits.hpp"

namespace npuio {

/// A tag is a field number and a wire type; both must match before a value is taken.
constexpr std::uint64_t make_varint_tag(std::uint64_t number) { return number << 3U; }
constexpr std::uint64_t make_fixed64_tag(std::uint64_t number) { return (number << 3U) | 1U; }
constexpr std::uint64_t make_bytes_tag(std::uint64_t number) { return (number << 3U) | 2U; }
constexpr std::uint64_t make_fixed32_tag(std::uint64_t number) { return (number << 3U) | 5U; }

class ProtoReader {
 public:
  /// `source` must outlive the reader and the readers that come from it.
  explicit ProtoReader(const Source& source) : ProtoReader(source, 0, source.size()) {}

  /// Moves to the next field; false at the end of the message.
  bool next();
  /// Moves to the next field that has the tag `expected_tag`.
  bool next(std::uint64_t expected_tag);
  [[nodiscard]] std::uint64_t tag() const { return tag_; }

  [[nodiscard]] std::int64_t integer() const { return static_cast<std::int64_t>(value_); }
  [[nodiscard]] Source payload() const { return source_->slice(position_ - value_, value_); }
  [[nodiscard]] ProtoReader message() const { return {*source_, position_ - value_, position_}; }
  [[nodiscard]] std::string text(const Limit& limit = limits::kNameBytes) const;
  /// Appends the values of a repeated integer field, packed or not.
  void append_integers(std::vector<std::int64_t>& values, const Limit& limit) const;

  /// The tags of the first fields of `source`, as far as they are well-formed. For recognising formats.
  static std::set<std::uint64_t> read_leading_tags(const Source& source);

 private:
  ProtoReader(const Source& source, std::uint64_t begin, std::uint64_t end)
      : source_(&source), position_(begin), end_(end) {}
  /// Enough of the message for `count` varints, if it has that much.
  [[nodiscard]] Bytes peek_varints(std::uint64_t count) const;
  std::uint64_t take_varint(Bytes& bytes);
  bool read_header();

  const Source* source_;
  std::uint64_t position_;  ///< of the next field
  std::uint64_t end_;
  std::uint64_t tag_ = 0;
  std::uint64_t value_ = 0;  ///< a varint's value, or the length of any other payload
};

}  // namespace npuio
