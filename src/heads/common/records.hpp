// Flat buffers with a header that starts with a count, and then records of id, class, score and normalized corners.
#pragma once

#include "heads/head_decoder.hpp"
#include "heads/head_match.hpp"

namespace npuio::heads {

constexpr std::int64_t kRecordLength = 7;

/// In values.
struct RecordLayout {
  std::int64_t first = kRecordLength;
  std::int64_t step = kRecordLength;
};
/// Reads the header of a buffer that holds at least one record.
using RecordLayoutReader = RecordLayout (*)(const decode::Table& table, std::span<const std::byte> buffer,
                                            std::int64_t item);

HeadMatches match_records(const HeadMatchContext& context, Head head, Evidence evidence);
std::unique_ptr<HeadDecoder> create_record_detector(const DecoderSetup& setup, RecordLayoutReader read_layout);

}  // namespace npuio::heads
