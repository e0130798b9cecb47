// FlatBuffers tables read by field number, each access verified. No schema is compiled in.
#pragma once

#include <flatbuffers/table.h>
#include <flatbuffers/verifier.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "formats/common/source.hpp"
#include "tensor/limits.hpp"

namespace npuio {

class FlatTable;

class FlatBuffer {
 public:
  explicit FlatBuffer(const Source& source);
  FlatBuffer(const FlatBuffer&) = delete;
  FlatBuffer& operator=(const FlatBuffer&) = delete;
  ~FlatBuffer() = default;

  /// Tables are valid while this object lives.
  FlatTable root();

 private:
  friend class FlatTable;
  FlatTable table_at(const std::uint8_t* reference);
  /// Many offsets may point to one string or list, so copies are counted against the metadata limit.
  void count_copy(std::uint64_t bytes);

  Source source_;
  Bytes bytes_;
  flatbuffers::Verifier verifier_;
  std::uint64_t copied_bytes_ = 0;
};

/// An absent field reads as zero or empty, and so does any field in the slot `kAbsent`.
class FlatTable {
 public:
  static constexpr int kAbsent = -1;

  [[nodiscard]] bool has(int slot) const { return slot != kAbsent && table_->CheckField(field(slot)); }

  template <class T>
  [[nodiscard]] T number(int slot) const {
    if (!has(slot)) return {};
    verify(table_->VerifyField<T>(buffer_->verifier_, field(slot), sizeof(T)));
    return table_->GetField<T>(field(slot), {});
  }

  template <class Stored, class Result = Stored>
  [[nodiscard]] std::vector<Result> numbers(int slot, const Limit& limit) const {
    const Bytes bytes = elements(slot, sizeof(Stored));
    limit.check(bytes.size() / sizeof(Stored));
    buffer_->count_copy(bytes.size());
    std::vector<Stored> values(bytes.size() / sizeof(Stored));
    std::ranges::copy(bytes, std::as_writable_bytes(std::span(values)).begin());
    return {values.begin(), values.end()};
  }

  [[nodiscard]] std::string text(int slot, const Limit& limit = limits::kNameBytes) const;
  [[nodiscard]] Bytes bytes(int slot) const { return elements(slot, 1); }
  [[nodiscard]] std::optional<FlatTable> table(int slot) const;

  /// For a list of tables.
  [[nodiscard]] std::int64_t count(int slot) const;
  [[nodiscard]] FlatTable at(int slot, std::int64_t index) const;
  [[nodiscard]] std::vector<FlatTable> tables(int slot, const Limit& limit) const;

 private:
  friend class FlatBuffer;
  FlatTable(FlatBuffer& buffer, const flatbuffers::Table& table) : buffer_(&buffer), table_(&table) {}
  /// A vtable starts with two 16-bit sizes, and then has one 16-bit offset for each slot.
  static flatbuffers::voffset_t field(int slot) { return static_cast<flatbuffers::voffset_t>(4 + (2 * slot)); }
  static void verify(bool is_valid);
  [[nodiscard]] Bytes elements(int slot, std::size_t element_bytes) const;

  FlatBuffer* buffer_;
  const flatbuffers::Table* table_;
};

}  // namespace npuio
