#include "npuio/dtype.hpp"

namespace npuio {

std::int64_t size_of(DType dtype) {
  switch (dtype) {
    case DType::boolean:
    case DType::int8:
    case DType::uint8:
    case DType::float8_e4m3fn:
    case DType::float8_e8m0fnu:
    case DType::float8_e4m3fnuz:
    case DType::float8_e5m2:
    case DType::float8_e5m2fnuz: return 1;
    case DType::int16:
    case DType::uint16:
    case DType::float16:
    case DType::bfloat16: return 2;
    case DType::int32:
    case DType::uint32:
    case DType::float32: return 4;
    case DType::int64:
    case DType::uint64:
    case DType::float64:
    case DType::complex64: return 8;
    case DType::complex128: return 16;
    case DType::int4:
    case DType::uint4:
    case DType::float4_e2m1fn:
    case DType::int2:
    case DType::uint2:
    case DType::string:
    case DType::unknown: break;
  }
  return 0;
}

}  // namespace npuio
