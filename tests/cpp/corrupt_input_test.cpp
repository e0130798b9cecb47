// Corrupt models must be parsed or rejected, and never crash. The sanitizer build also detects invalid accesses.
#include <gtest/gtest.h>

#include <fstream>
#include <random>

#include "../fuzz/exercise.hpp"

namespace npuio {
namespace {

namespace fs = std::filesystem;

std::string read_file(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

bool can_parse(const std::string& bytes) { return fuzz::load_and_format(std::as_bytes(std::span(bytes))); }

TEST(CorruptInput, FuzzingRegressionsAreHandled) {
  int count = 0;
  for (const auto& entry : fs::directory_iterator(NPUIO_SOURCE_DIR "/tests/fuzz/regressions")) {
    EXPECT_NO_THROW(can_parse(read_file(entry.path()))) << entry.path();
    ++count;
  }
  EXPECT_GT(count, 0);
}

TEST(CorruptInput, MutatedAndTruncatedFixturesAreParsedOrRejected) {
  std::mt19937 random(1);
  int rejected_count = 0;
  for (const auto& entry : fs::directory_iterator(NPUIO_SEEDS)) {
    const std::string original = read_file(entry.path());
    ASSERT_TRUE(can_parse(original)) << entry.path();
    for (int trial = 0; trial < 60; ++trial) {
      std::string bytes = original;
      for (int change = 0; change <= trial % 4; ++change) bytes[random() % bytes.size()] = static_cast<char>(random());
      if (trial % 5 == 0) bytes.resize(random() % bytes.size());
      rejected_count += can_parse(bytes) ? 0 : 1;
    }
  }
  EXPECT_GT(rejected_count, 100);
}

}  // namespace
}  // namespace npuio
