// The libFuzzer entry point. Formats are detected by content, so each parser has only its own directory of seeds.
#include <cstdint>

#include "exercise.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  npuio::fuzz::load_and_format(std::as_bytes(std::span(data, size)));
  return 0;
}
