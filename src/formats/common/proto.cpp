#include "formats/common/proto.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace npuio {
namespace {

constexpr std::uint64_t kMaxVarintBytes = 10;
constexpr std::uint64_t get_wire_type(std::uint64_t tag) { return tag & 7U; }

}  // namespace

Bytes ProtoReader::peek_varints(std::uint64_t count) const {
  const std::size_t available = std::min(count * kMaxVarintBytes, end_ - position_);
  return source_->peek(position_, available).first(available);
}

std::uint64_t ProtoReader::take_varint(Bytes& bytes) {
  const std::size_t available = std::min<std::size_t>(kMaxVarintBytes, bytes.size());
  std::uint64_t value = 0;
  for (std::size_t index = 0; index < available; ++index) {
    const auto byte = std::to_integer<std::uint64_t>(bytes[index]);
    value |= (byte & 0x7FU) << (7 * index);
    if (byte < 0x80) {
      position_ += index + 1;
      bytes = bytes.subspan(index + 1);
      return value;
    }
  }
  throw_corrupt_file(fmt::format("the varint at byte {} is unterminated", position_));
}

bool ProtoReader::read_header() {
  Bytes header = peek_varints(2);
  tag_ = take_varint(header);
  switch (get_wire_type(tag_)) {
    case make_varint_tag(0):
    case make_bytes_tag(0): value_ = take_varint(header); break;
    case make_fixed64_tag(0): value_ = 8; break;
    case make_fixed32_tag(0): value_ = 4; break;
    default: return false;
  }
  return tag_ >= make_varint_tag(1);
}

bool ProtoReader::next() {
  if (position_ == end_) return false;
  const std::uint64_t start = position_;
  if (!read_header()) throw_corrupt_file(fmt::format("byte {} does not start a protobuf field", start));
  if (get_wire_type(tag_) != make_varint_tag(0)) {
    if (value_ > end_ - position_) {
      source_->require(position_, value_);
      throw_corrupt_file(fmt::format("the field at byte {} is longer than its message", start));
    }
    position_ += value_;
  }
  return true;
}

bool ProtoReader::next(std::uint64_t expected_tag) {
  while (next()) {
    if (tag_ == expected_tag) return true;
  }
  return false;
}

std::string ProtoReader::text(const Limit& limit) const {
  limit.check(value_);
  return source_->read(position_ - value_, value_);
}

void ProtoReader::append_integers(std::vector<std::int64_t>& values, const Limit& limit) const {
  const auto append = [&](std::uint64_t value) {
    limit.check(values.size() + 1);
    values.push_back(static_cast<std::int64_t>(value));
  };
  if (get_wire_type(tag_) == make_varint_tag(0)) {
    append(value_);
    return;
  }
  for (ProtoReader packed = message(); packed.position_ < packed.end_;) {
    Bytes bytes = packed.peek_varints(1);
    append(packed.take_varint(bytes));
  }
}

std::set<std::uint64_t> ProtoReader::read_leading_tags(const Source& source) {
  constexpr int kMaxFieldCount = 16;
  std::set<std::uint64_t> tags;
  ProtoReader reader(source);
  for (int count = 0; count < kMaxFieldCount && reader.position_ < reader.end_; ++count) {
    try {
      if (!reader.read_header()) break;
    } catch (const Error&) {
      break;
    }
    tags.insert(reader.tag_);
    if (get_wire_type(reader.tag_) != make_varint_tag(0)) {
      reader.position_ += std::min(reader.value_, reader.end_ - reader.position_);
    }
  }
  return tags;
}

}  // namespace npuio
