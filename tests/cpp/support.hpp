#pragma once

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "npuio/convert.hpp"
#include "npuio/error.hpp"

namespace npuio::test {

class Random {
 public:
  explicit Random(unsigned seed) : engine_(seed) {}

  std::int64_t draw_integer(std::int64_t lowest, std::int64_t highest) {
    return lowest + static_cast<std::int64_t>(engine_() % static_cast<std::uint64_t>(highest - lowest + 1));
  }
  int draw_index(std::int64_t count) { return static_cast<int>(draw_integer(0, count - 1)); }
  bool draw_one_in(int count) { return draw_index(count) == 0; }
  float draw_real(float lowest, float highest) {
    return std::uniform_real_distribution<float>(lowest, highest)(engine_);
  }
  template <class T>
  T draw_choice(std::initializer_list<T> choices) {
    return choices.begin()[draw_index(std::ssize(choices))];
  }
  void fill(std::span<std::byte> bytes) {
    for (auto& byte : bytes) byte = static_cast<std::byte>(engine_());
  }
  template <class Range>
  void shuffle(Range& range) {
    std::ranges::shuffle(range, engine_);
  }

 private:
  std::mt19937_64 engine_;
};

/// NPUIO_TEST_SCALE multiplies the number of random cases, for a longer search than CI's.
inline unsigned scale_case_count(unsigned default_count) {
  const char* scale = std::getenv("NPUIO_TEST_SCALE");  // NOLINT(concurrency-mt-unsafe)
  return scale == nullptr ? default_count : std::max(1U, static_cast<unsigned>(default_count * std::stod(scale)));
}

/// Memory that touches an inaccessible page, at its end or at its start.
class GuardedBuffer {
 public:
  GuardedBuffer(std::int64_t size, bool against_end) {
    const auto page = static_cast<std::size_t>(getpagesize());
    const std::size_t usable = (size + page - 1) / page * page;
    mapping_ = {
        static_cast<std::byte*>(mmap(nullptr, usable + (2 * page), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)),
        usable + (2 * page)};
    mprotect(&mapping_[page], usable, PROT_READ | PROT_WRITE);
    bytes = mapping_.subspan(against_end ? page + usable - size : page, size);
  }
  GuardedBuffer(const GuardedBuffer&) = delete;
  GuardedBuffer& operator=(const GuardedBuffer&) = delete;
  ~GuardedBuffer() { munmap(mapping_.data(), mapping_.size()); }

  std::span<std::byte> bytes;

 private:
  std::span<std::byte> mapping_;
};

template <class Body>
void for_each_instruction_set(const Body& body) {
  for (const auto& name : instruction_sets()) {
    SCOPED_TRACE(name);
    use_instruction_set(name);
    body();
  }
  use_instruction_set(instruction_sets().front());
}

inline testing::AssertionResult are_bytes_equal(std::span<const std::byte> actual,
                                                std::span<const std::byte> expected) {
  const auto [actual_byte, expected_byte] = std::ranges::mismatch(actual, expected);
  if (actual_byte == actual.end() && expected_byte == expected.end()) return testing::AssertionSuccess();
  if (actual.size() != expected.size()) return testing::AssertionFailure() << "the sizes differ";
  return testing::AssertionFailure() << "byte " << actual_byte - actual.begin() << " of " << actual.size() << " is "
                                     << std::to_integer<int>(*actual_byte) << ", not "
                                     << std::to_integer<int>(*expected_byte);
}

/// Whether `work` throws an Error whose message holds `text`.
template <class Work>
testing::AssertionResult throws_error_with(std::string_view text, const Work& work) {
  try {
    work();
  } catch (const Error& error) {
    if (std::string_view(error.what()).find(text) != std::string_view::npos) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "the message is: " << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

template <class To, class From>
std::vector<To> convert_values(const TensorDesc& source, const TensorDesc& destination, const std::vector<From>& values,
                               const ConvertOptions& options = {}) {
  std::vector<To> result(destination.layout().bytes / sizeof(To));
  Converter(source, destination, options)(std::as_bytes(std::span(values)), std::as_writable_bytes(std::span(result)));
  return result;
}

}  // namespace npuio::test
