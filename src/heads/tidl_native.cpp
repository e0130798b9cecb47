// The buffer of TI's detection layer, with no reformatting: a header, then records.
#include "heads/common/records.hpp"
#include "heads/head_descriptor.hpp"
#include "tensor/describe.hpp"
#include "tensor/numeric.hpp"

namespace npuio::heads::tidl_native {
namespace {

/// The header's values. Sizes and offsets are in bytes. Older headers end before the flags.
enum HeaderValue : std::uint8_t { kRecordSize = 1, kRecordOffset = 3, kFlags = 4 };
constexpr std::uint8_t kFlag3d = 2;

HeadMatches match_outputs(const HeadMatchContext& context) { return match_records(context, Head::tidl_native, {}); }

RecordLayout read_layout(const decode::Table& table, std::span<const std::byte> buffer, std::int64_t item) {
  const auto read_length = [&](HeaderValue value) {
    return numeric_cast<std::int32_t>(table.read_value(buffer, item, value) / sizeof(float));
  };
  // Records with key points are longer.
  const RecordLayout layout{.first = read_length(kRecordOffset), .step = read_length(kRecordSize)};
  if (layout.step < kRecordLength || layout.first < kFlags)
    fail("{} does not start with TI's detection header; check that the dump belongs to it", describe(table.get_desc()));
  const std::byte* flags = table.get_item_start(buffer, item) + table.locate_row(item, kFlags).offset;
  if (layout.first > kFlags && (load_unaligned<std::uint8_t>(flags) & kFlag3d) != 0)
    fail("{} holds 3D boxes, which npuio does not decode", describe(table.get_desc()));
  return layout;
}

std::unique_ptr<HeadDecoder> create_decoder(const DecoderSetup& setup) {
  return create_record_detector(setup, read_layout);
}

}  // namespace

HeadDescriptor make_descriptor() {
  return {.head = Head::tidl_native,
          .task = Task::detection,
          .defaults = {.box_units = BoxUnits::normalized},
          .match_outputs = match_outputs,
          .create_decoder = create_decoder};
}

}  // namespace npuio::heads::tidl_native
