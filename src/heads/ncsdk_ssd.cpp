// NCSDK's flat form of DetectionOutput: a record that holds the count, then one for each detection.
#include "heads/common/records.hpp"
#include "heads/common/shapes.hpp"
#include "heads/head_descriptor.hpp"

namespace npuio::heads::ncsdk_ssd {
namespace {

HeadMatches match_outputs(const HeadMatchContext& context) {
  const TensorDesc& desc = context.outputs[0];
  const auto axes = get_non_unit_axes(desc);
  // Caffe's SSD keeps 100 or 200 rows.
  const bool is_typical = axes.size() == 1 && desc.dtype == DType::float16 &&
                          (axes[0].extent == (100 + 1) * kRecordLength || axes[0].extent == (200 + 1) * kRecordLength);
  const bool is_layer_output = context.evidence[0].whole.kind != ValueKind::unknown;
  const Evidence evidence{EvidenceLevel::convention, "the output has 101 or 201 records of seven float16 values"};
  return match_records(context, Head::ncsdk_ssd, is_typical && !is_layer_output ? evidence : Evidence{});
}

RecordLayout get_layout(const decode::Table& /*table*/, std::span<const std::byte> /*buffer*/, std::int64_t /*item*/) {
  return {};
}

std::unique_ptr<HeadDecoder> create_decoder(const DecoderSetup& setup) {
  return create_record_detector(setup, get_layout);
}

}  // namespace

HeadDescriptor make_descriptor() {
  return {.head = Head::ncsdk_ssd,
          .variant_of = Head::detection_output,
          .task = Task::detection,
          .defaults = {.box_units = BoxUnits::normalized},
          .match_outputs = match_outputs,
          .create_decoder = create_decoder};
}

}  // namespace npuio::heads::ncsdk_ssd
