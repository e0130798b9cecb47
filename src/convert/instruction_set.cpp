#include <hwy/targets.h>

#include <algorithm>

#include "npuio/convert.hpp"
#include "tensor/fail.hpp"
#include "tensor/text.hpp"

namespace npuio {
namespace {

// Highway's lower bits are the better targets.
std::int64_t get_best_target(std::int64_t targets) { return targets & -targets; }

std::string get_target_name(std::int64_t target) { return target == HWY_AVX3_DL ? "AVX-512" : hwy::TargetName(target); }

#if defined(HWY_COMPILE_ONLY_STATIC) || defined(HWY_COMPILE_ONLY_EMU128)
std::int64_t get_usable_targets() { return HWY_STATIC_TARGET; }
void disable_better_targets(std::int64_t /*target*/) {}
#else
std::int64_t get_usable_targets() {
  static const std::int64_t targets = hwy::SupportedTargets() & HWY_TARGETS;
  return targets;
}
void disable_better_targets(std::int64_t target) { hwy::DisableTargets(target - 1); }
#endif

std::int64_t& get_selected_target() {
  static std::int64_t target = get_best_target(get_usable_targets());
  return target;
}

}  // namespace

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names;
  for (std::int64_t remaining = get_usable_targets(); remaining != 0; remaining &= remaining - 1)
    names.push_back(get_target_name(get_best_target(remaining)));
  return names;
}

std::string instruction_set() { return get_target_name(get_selected_target()); }

void use_instruction_set(std::string_view name) {
  for (std::int64_t remaining = get_usable_targets(); remaining != 0; remaining &= remaining - 1) {
    if (to_lowercase(get_target_name(get_best_target(remaining))) == to_lowercase(name)) {
      get_selected_target() = get_best_target(remaining);
      disable_better_targets(get_selected_target());
      return;
    }
  }
  fail("the instruction set '{}' is not available on this processor; use one of {}", name,
       format_quoted_list(instruction_sets()));
}

}  // namespace npuio
