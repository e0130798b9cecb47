// Conversions between random types and layouts, at random sizes.
#include <fmt/format.h>

#include <random>

#include "benchmark.hpp"

namespace npuio::bench {

void benchmark_random_layouts() {
  std::mt19937 random(7);
  const auto draw_choice = [&](const auto& choices) { return choices[random() % choices.size()]; };
  const auto make_random_desc = [&](const Shape& shape) {
    const auto* layout = draw_choice(std::array{"NCHW", "NCHW", "NHWC", "NHWC", "NCHW4c", "NCHW8c", "NCHW16c"});
    TensorDesc desc = TensorDesc::dense(shape,
                                        draw_choice(std::array{DType::int8, DType::uint8, DType::int16, DType::float16,
                                                               DType::float32, DType::float32}),
                                        "NCHW", layout);
    if (is_integer(desc.dtype))
      desc.quantization = Quantization::per_tensor(0.05F + (0.001F * static_cast<float>(random() % 50)), 3);
    return desc;
  };
  for (int trial = 0; trial < 120; ++trial) {
    const std::int64_t channels = draw_choice(std::array{1, 2, 3, 4, 5, 17, 21, 32, 85, 255});
    const auto width = static_cast<std::int64_t>(13 + (random() % 300));
    const Shape shape = {1, channels, 1 + static_cast<std::int64_t>((200000 + (random() % 1000000)) / channels / width),
                         width};
    const TensorDesc from = make_random_desc(shape);
    const TensorDesc to = make_random_desc(shape);
    const Value source = make_random_buffer(from);
    const Value result = make_random_buffer(to);
    Benchmark benchmark{fmt::format("sweep: {} {} {} to {} {}", to_string(shape), to_string(from.dtype),
                                    layout_name(from), to_string(to.dtype), layout_name(to)),
                        {source.bytes()},
                        result.bytes()};
    benchmark.add_npuio(
        [&] { return [&, convert = Converter(from, to)] { convert(source.bytes(), result.bytes()); }; });
    benchmark.run(8);
  }
}

}  // namespace npuio::bench
