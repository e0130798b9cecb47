#include "formats/common/flatbuffer.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace npuio {
namespace {

constexpr std::size_t kOffsetBytes = sizeof(flatbuffers::uoffset_t);

/// The library reads numbers in place, so it needs a start that is aligned as the writer's was.
Source align_source(const Source& source) {
  // Larger TFLite files keep their weights behind the FlatBuffer.
  const Source head = source.slice(0, std::min<std::uint64_t>(source.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1));
  const bool is_aligned = reinterpret_cast<std::uintptr_t>(head.map().data()) % alignof(std::uint64_t) == 0;
  return is_aligned ? head : Source::own(head.read(0, head.size()));
}

const std::uint8_t* as_uint8(const std::byte* bytes) { return reinterpret_cast<const std::uint8_t*>(bytes); }

flatbuffers::Verifier::Options make_verifier_options() {
  flatbuffers::Verifier::Options options;
  // The verifier counts every access to a table, and an operator's tables are read several times.
  options.max_tables = 16 * limits::kOperators.maximum;
  return options;
}

}  // namespace

FlatBuffer::FlatBuffer(const Source& source)
    : source_(align_source(source)),
      bytes_(source_.map()),
      verifier_(as_uint8(bytes_.data()), bytes_.size(), make_verifier_options()) {}

FlatTable FlatBuffer::root() { return table_at(as_uint8(bytes_.data())); }

FlatTable FlatBuffer::table_at(const std::uint8_t* reference) {
  const auto offset = verifier_.VerifyOffset(static_cast<std::size_t>(reference - as_uint8(bytes_.data())));
  FlatTable::verify(offset != 0 && verifier_.VerifyTableStart(reference + offset) && verifier_.EndTable());
  return {*this, *reinterpret_cast<const flatbuffers::Table*>(reference + offset)};
}

void FlatBuffer::count_copy(std::uint64_t bytes) { limits::kMetadataBytes.check(copied_bytes_ += bytes); }

void FlatTable::verify(bool is_valid) {
  if (!is_valid) throw_corrupt_file("its FlatBuffer points outside itself");
}

Bytes FlatTable::elements(int slot, std::size_t element_bytes) const {
  if (!has(slot)) return {};
  verify(table_->VerifyOffset(buffer_->verifier_, field(slot)));
  const auto* list = table_->GetPointer<const std::uint8_t*>(field(slot));
  verify(buffer_->verifier_.VerifyVectorOrString(list, element_bytes));
  const std::size_t length = flatbuffers::ReadScalar<flatbuffers::uoffset_t>(list);
  return std::as_bytes(std::span(list + kOffsetBytes, length * element_bytes));
}

std::string FlatTable::text(int slot, const Limit& limit) const {
  const Bytes characters = bytes(slot);
  limit.check(characters.size());
  buffer_->count_copy(characters.size());
  return std::string(as_text(characters));
}

std::optional<FlatTable> FlatTable::table(int slot) const {
  if (!has(slot)) return std::nullopt;
  verify(table_->VerifyOffset(buffer_->verifier_, field(slot)));
  return buffer_->table_at(table_->GetAddressOf(field(slot)));
}

std::int64_t FlatTable::count(int slot) const {
  return static_cast<std::int64_t>(elements(slot, kOffsetBytes).size() / kOffsetBytes);
}

FlatTable FlatTable::at(int slot, std::int64_t index) const {
  if (index < 0 || index >= count(slot))
    throw_corrupt_file(fmt::format("it refers to entry {} of {}", index, count(slot)));
  return buffer_->table_at(as_uint8(elements(slot, kOffsetBytes).data()) + (index * kOffsetBytes));
}

std::vector<FlatTable> FlatTable::tables(int slot, const Limit& limit) const {
  const std::int64_t length = count(slot);
  limit.check(length);
  std::vector<FlatTable> result;
  result.reserve(length);
  for (std::int64_t index = 0; index < length; ++index) result.push_back(at(slot, index));
  return result;
}

}  // namespace npuio
