// A decoder's results must not depend on the layout or the instruction set.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "npuio/npuio.hpp"

namespace npuio {
namespace {

/// Decodes the same stored values from one layout. Each buffer has exactly its descriptor's size.
Found decode(const std::vector<Value>& maps, Head head, Size input, std::string_view layout) {
  std::vector<TensorDesc> descs;
  std::vector<std::vector<std::byte>> memory;
  for (const Value& map : maps) {
    TensorDesc& desc = descs.emplace_back(TensorDesc::dense(map.shape, DType::int8, "NCHW", layout));
    Converter(map.desc(), desc)(map.bytes(), memory.emplace_back(desc.layout().bytes));
    desc.quantization = Quantization::per_tensor(1.0F / 255, -128);
  }
  const std::vector<std::span<const std::byte>> buffers(memory.begin(), memory.end());
  return Decoder(descs, {{.name = stated(head), .threshold = stated(0.7F)}, input})(buffers);
}

/// Of the feature maps of one stride.
Shape get_channel_counts(Head head, std::int64_t class_count) {
  if (head == Head::yolov8) return {64, class_count};
  return {head == Head::yolov5 ? 3 * (5 + class_count) : class_count};
}

TEST(Decoders, GiveOneResultFromEveryLayoutAndInstructionSet) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 9; ++trial) {
    const Head head = std::array{Head::yolov5, Head::yolov8, Head::segmentation}[trial % 3];
    const Size input{32 * static_cast<int>(1 + (random() % 3)), 32 * static_cast<int>(2 + (random() % 3))};
    const auto classes = static_cast<std::int64_t>(5 + (random() % 30));
    std::vector<Value> maps;
    for (const int stride : head == Head::segmentation ? std::vector{1} : std::vector{8, 16, 32}) {
      for (const auto channels : get_channel_counts(head, classes)) {
        const Value& map =
            maps.emplace_back(Value::allocate(DType::int8, {1, channels, input.height / stride, input.width / stride}));
        std::ranges::generate(map.as<std::uint8_t>(), [&] { return random(); });
      }
    }
    const Found expected = decode(maps, head, input, "NCHW");
    ASSERT_FALSE(expected.scores.empty());
    for (const std::string& set : instruction_sets()) {
      use_instruction_set(set);
      for (const auto* layout : {"NHWC", "NCHW8c", "NCHW16c"}) {
        const Found found = decode(maps, head, input, layout);
        EXPECT_EQ(std::tie(found.scores, found.classes, found.mask),
                  std::tie(expected.scores, expected.classes, expected.mask))
            << to_string(head) << ' ' << layout << ' ' << set;
        EXPECT_TRUE(
            std::ranges::equal(std::as_bytes(std::span(found.boxes)), std::as_bytes(std::span(expected.boxes))));
      }
    }
    use_instruction_set(instruction_sets()[0]);
  }
}

}  // namespace
}  // namespace npuio
