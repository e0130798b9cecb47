// The C interface, against the C++ calls that it wraps.
#include <fmt/format.h>

#include "benchmark.hpp"
#include "npuio/npuio.h"

namespace npuio::bench {

void benchmark_c_interface() {
  for (const Shape& shape : {Shape{1, 10, 1, 1}, Shape{1, 85, 61, 77}}) {
    const std::unique_ptr<npuio_desc, decltype(&npuio_desc_free)> stored(
        npuio_desc_dense(shape.data(), 4, "int8", "NCHW", "NCHW16c"), npuio_desc_free);
    npuio_desc_set_quantization(stored.get(), 0.1F, -3);
    const std::unique_ptr<npuio_desc, decltype(&npuio_desc_free)> real(npuio_desc_real(stored.get()), npuio_desc_free);
    const std::unique_ptr<npuio_converter, decltype(&npuio_converter_free)> converter(
        npuio_converter_create(stored.get(), real.get()), npuio_converter_free);
    if (!converter) throw Error(npuio_last_error());

    TensorDesc desc = TensorDesc::dense(shape, DType::int8, "NCHW", "NCHW16c");
    desc.quantization = Quantization::per_tensor(0.1F, -3);
    const Value source = make_random_buffer(desc);
    const Value result = make_random_buffer(desc.as_real());
    const Bytes from = source.bytes();
    const Bytes into = result.bytes();
    Benchmark benchmark{
        fmt::format("C: int8 NC1HWC2 {}x{}x{} to float32 NCHW", shape[1], shape[2], shape[3]), {from}, into};
    benchmark.add("npuio", [&] { npuio_convert(converter.get(), from.data(), from.size(), into.data(), into.size()); });
    benchmark.add("C++", [&, convert = Converter(desc, desc.as_real())] { convert(from, into); });
    benchmark.run();
  }
}

}  // namespace npuio::bench
