// NCSDK 1 and 2 graph files: one FP16 input and one FP16 output, found through the stages that touch them.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "formats/movidius/movidius.hpp"
#include "tensor/checked.hpp"
#include "tensor/describe.hpp"
#include "tensor/limits.hpp"

namespace npuio::movidius {
namespace {

constexpr std::uint32_t kInputBuffer = 1;
constexpr std::int64_t kHalfBytes = 2;

/// Width, height and channels, in that order, with strides in bytes.
struct Volume {
  std::array<std::uint32_t, 3> extents;
  std::array<std::uint32_t, 3> strides;
};

TensorDesc describe_volume(const Volume& volume) {
  const auto [width, height, channels] = volume.extents;
  const auto [w_stride, h_stride, c_stride] = volume.strides;
  if (std::ranges::min(volume.extents) == 0 || std::ranges::min(volume.strides) == 0)
    throw_corrupt_file("a tensor is empty");
  const std::int64_t bytes =
      std::max({checked_mul(width, w_stride), checked_mul(height, h_stride), checked_mul(channels, c_stride)});
  TensorDesc desc{.name_origin = Origin::file,
                  .dtype = DType::float16,
                  .shape = to_extents(Shape{1, height, width, channels}),
                  .axes = "NHWC"};
  desc.memory = {.bytes = bytes,
                 .dims = {{0, 1, bytes}, {1, height, h_stride}, {2, width, w_stride}, {3, channels, c_stride}}};
  desc.vendor = {{"n", std::int64_t{1}},
                 {"c", std::int64_t{channels}},
                 {"w", std::int64_t{width}},
                 {"h", std::int64_t{height}},
                 {"totalSize", bytes},
                 {"cStride", std::int64_t{c_stride}},
                 {"wStride", std::int64_t{w_stride}},
                 {"hStride", std::int64_t{h_stride}},
                 {"dataType", "NC_FIFO_FP16"}};
  return desc;
}

Model make_model(std::string toolkit, const std::optional<Volume>& input, const std::optional<Volume>& output) {
  if (!input || !output) throw_corrupt_file("no stage reads the graph's input");
  Model model;
  model.format = "ncsdk";
  model.inputs = {describe_volume(*input)};
  model.outputs = {describe_volume(*output)};
  model.vendor.emplace_back("toolkit", std::move(toolkit));
  return model;
}

std::string_view get_operation_name(std::uint32_t code) {
  switch (code) {
    case 0: return "convolution";
    case 3: return "softmax";
    case 4: return "fully_connected";
    case 20: return "sigmoid";
    default: return "";
  }
}

/// A version 2 stage's description of one tensor.
struct Record {
  Volume volume;
  std::uint32_t location, buffer, type, order;

  [[nodiscard]] bool is_plausible() const {
    return std::ranges::min(volume.extents) > 0 && std::ranges::min(volume.strides) == kHalfBytes && buffer >= 1 &&
           type == 0 && order <= 4;
  }
};
static_assert(sizeof(Record) == 10 * kWordBytes);

/// The number of parameter words ahead of the records, for the operations where it is known.
std::optional<std::uint64_t> count_parameter_words(std::uint32_t operation) {
  switch (operation) {
    case 0:
    case 22: return 8;
    case 1:
    case 2: return 7;
    case 3:
    case 11: return 1;
    case 4:
    case 10:
    case 19:
    case 20: return 0;
    default: return std::nullopt;
  }
}

/// A stage's input and output records, which adjoin.
std::optional<std::array<Record, 2>> find_records(const Source& stage) {
  constexpr std::uint64_t kHeaderWords = 3;
  constexpr std::uint64_t kMaximumParameterCount = 64;
  const auto known = count_parameter_words(stage.u32(kWordBytes));
  for (std::uint64_t words = known.value_or(0); words <= known.value_or(kMaximumParameterCount); ++words) {
    const std::uint64_t offset = (kHeaderWords + words) * kWordBytes;
    if (!stage.contains(offset, 2 * sizeof(Record))) break;
    const auto records = stage.get<std::array<Record, 2>>(offset);
    if (records[0].is_plausible() && records[1].is_plausible()) return records;
  }
  return std::nullopt;
}

std::int64_t count_elements(const TensorDesc& desc) { return checked_product(desc.fixed_shape()); }

}  // namespace

bool is_ncsdk1(const Source& source) {
  return source.has_at(0, std::string(32, '\0')) && source.contains(0, 40) && source.u32(32) != 0 &&
         source.u32(36) == 2;
}

Model read_ncsdk1(const ModelFiles& files) {
  constexpr std::uint64_t kHeaderBytes = 264;
  constexpr std::uint64_t kStageBytes = 227;
  constexpr std::uint64_t kNameBytes = 100;
  const Source file = files.bytes.slice(0, files.bytes.u32(32));
  const auto volume_at = [](const Source& stage, std::uint64_t extents) {
    return Volume{stage.get<std::array<std::uint32_t, 3>>(extents),
                  stage.get<std::array<std::uint32_t, 3>>(extents + 36)};
  };
  std::optional<Volume> input;
  std::optional<Volume> output;
  Source stage;
  for (std::uint64_t index = 0; index < file.get<std::uint16_t>(240); ++index) {
    stage = file.slice(kHeaderBytes + (index * kStageBytes), kStageBytes);
    if (!input && stage.get<std::uint16_t>(191) == kInputBuffer) input = volume_at(stage, 112);
    output = volume_at(stage, 136);
  }
  // A final concatenation is several stages that each write a slice of the pixel, so its stride gives the channels.
  if (output) output->extents[2] = output->strides[0] / kHalfBytes;
  Model model = make_model("NCSDK 1", input, output);
  model.outputs[0].name = stage.read_c_string(0, kNameBytes);
  model.outputs[0].producer = get_operation_name(stage.get<std::uint8_t>(100));
  model.vendor.emplace_back("network", file.read_c_string(40, kNameBytes));
  return model;
}

bool is_ncsdk2(const Source& source) { return source.contains(0, 38) && source.u32(34) == 8708; }

Model read_ncsdk2(const ModelFiles& files) {
  constexpr std::uint32_t kNoOperation = 5;
  const Source file = files.bytes.slice(0, files.bytes.u32(38));
  if (file.u32(42) != 2)
    fail("NCSDK graph version {}.{} is unknown; compile it with NCSDK 2", file.u32(42), file.u32(46));
  const Source stages = file.slice(file.u32(54));
  std::optional<Volume> input;
  std::optional<Volume> output;
  std::uint32_t last_operation = 0;
  for (std::uint64_t offset = 3 * kWordBytes, count = 1; offset != 0; ++count) {
    limits::kOperators.check(count);
    const std::uint64_t next = stages.u32(offset);
    if (next != 0 && next <= offset) throw_corrupt_file("its stages form a loop");
    const Source stage = next == 0 ? stages.slice(offset) : stages.slice(offset, next - offset);
    offset = next;
    if (stage.u32(kWordBytes) == kNoOperation) continue;
    last_operation = stage.u32(kWordBytes);
    const auto records = find_records(stage);
    if (records && !input && (*records)[0].buffer == kInputBuffer) input = (*records)[0].volume;
    output = records ? std::optional((*records)[1].volume) : std::nullopt;
  }
  if (input && !output)
    fail("the last stage (operation {}) has a form that npuio does not know; update npuio", last_operation);
  Model model = make_model(fmt::format("NCSDK {}.{}", file.u32(42), file.u32(46)), input, output);
  model.vendor.emplace_back("shaves", std::int64_t{file.u32(50)});
  if (count_elements(model.inputs[0]) != file.u32(66)) {
    fail("the first stage reads {} values where the header says {}, so the input's shape is unknown; update npuio",
         count_elements(model.inputs[0]), file.u32(66));
  }
  TensorDesc& result = model.outputs[0];
  result.producer = get_operation_name(last_operation);
  const std::int64_t declared = stages.u32(2 * kWordBytes);
  result.vendor.emplace_back("header_elements", declared);
  if (declared != count_elements(result)) {
    model.warnings.push_back(
        fmt::format("the header counts {} output values and the last stage {}; the device follows "
                    "the stage, and the result has been found in the leading values",
                    declared, count_elements(result)));
  }
  return model;
}

}  // namespace npuio::movidius
