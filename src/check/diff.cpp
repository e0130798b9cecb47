// A change that every compiler makes is a note. One that breaks code written for the source is a warning or an error.
#include <algorithm>

#include "check/findings.hpp"
#include "tensor/checked.hpp"
#include "tensor/describe.hpp"
#include "tensor/input_conversion.hpp"

namespace npuio {
namespace {

using enum Severity;

void compare_types(Report& report, const TensorDesc& from, const TensorDesc& to) {
  if (from.dtype != to.dtype) {
    const bool is_expected = is_float(from.dtype) && (to.quantization || is_float(to.dtype));
    add_finding(report, "retyped", is_expected ? note : warning, to.name, "{} became {}{}", to_string(from.dtype),
                to_string(to.dtype),
                is_expected ? "; a session converts it" : "; read and write the device's buffer as that type");
  }
  if (from.quantization == to.quantization || (!to.quantization && from.dtype != to.dtype)) return;
  const auto before = real_range(from);
  const auto after = real_range(to);
  const bool is_same = from.quantization && to.quantization && from.quantization->scale == to.quantization->scale &&
                       from.quantization->zero_point == to.quantization->zero_point;
  if (is_same) return;
  add_finding(
      report, "requantized", before && after ? warning : note, to.name, "real = {} became real = {}{}",
      format_formula(from), format_formula(to),
      after ? fmt::format(", which spans {:.4g} to {:.4g}; use the new numbers", after->lowest, after->highest) : "");
}

void compare_shapes(Report& report, const TensorDesc& from, const TensorDesc& to, const match::Pair& pair) {
  if (!pair.permutation.empty()) {
    add_finding(report, "transposed", warning, to.name,
                "{} became {} {}; transpose the data, since reshaping it is not enough", to_string(from.shape),
                to_string(to.shape), to.axes);
  } else if (!to.axes.empty() && layout_name(to) != to.axes) {
    add_finding(report, "transposed", note, to.name, "it is stored as {}; a session converts it", layout_name(to));
  }
  if (!from.shape || !to.shape) return;
  if (!match::shapes_agree(from, to, pair.permutation)) {
    const bool changes_element_count = from.has_fixed_shape() && to.has_fixed_shape() &&
                                       checked_product(from.fixed_shape()) != checked_product(to.fixed_shape());
    add_finding(report, "reshaped", changes_element_count ? error : warning, to.name, "{} became {}; {}",
                to_string(from.shape), to_string(to.shape),
                changes_element_count
                    ? "the number of elements differs, so check that this is the right source and batch"
                    : "reshape it");
    return;
  }
  std::vector<std::size_t> frozen;
  for (std::size_t axis = 0; axis < to.shape->size(); ++axis) {
    const Extent& after = (*to.shape)[axis];
    if (!(*from.shape)[pair.permutation.empty() ? axis : pair.permutation[axis]].is_fixed() &&
        (after.is_fixed() || !after.choices.empty()))
      frozen.push_back(axis);
  }
  if (frozen.empty()) return;
  add_finding(report, "frozen", frozen.back() == 0 ? note : warning, to.name, "{} became {}; no other size will run",
              to_string(from.shape), to_string(to.shape));
}

void compare_normalization(Report& report, const TensorDesc& from, const TensorDesc& to) {
  const auto range = real_range(to);
  // In a range this many times too wide, the source's 256 input values fall on 8 levels.
  constexpr double kMaxRangeRatio = 32;
  const auto& source_normalization = from.normalization;
  if (has_built_in_normalization(to) && !has_built_in_normalization(from)) {
    add_finding(report, "normalization-folded", warning, to.name,
                "{} is now applied by the {}; pass pixels from 0 to 255, or it is applied twice",
                format_formula(*to.normalization), to_string(to.normalization->applied_by));
  } else if (range && source_normalization && source_normalization->origin != Origin::inferred &&
             range->highest > kMaxRangeRatio * (255 - source_normalization->mean[0]) / source_normalization->std[0]) {
    add_finding(
        report, "input-range", error, to.name,
        "the source takes {}, but this input was calibrated for {:.4g} to {:.4g}, so such values all round to a few "
        "levels; compile it again with that mean and std",
        format_formula(*source_normalization), range->lowest, range->highest);
  }
}

void compare_side(Report& report, const match::Side& side, std::span<const TensorDesc> source,
                  std::span<const TensorDesc> compiled, std::string_view kind) {
  for (const auto index : side.missing) {
    add_finding(report, "missing", error, source[index].name,
                "the source's {} {} is not in the compiled model; name it in the compiler's options", kind,
                to_string(source[index].shape));
  }
  for (const auto index : side.added) {
    add_finding(report, "added", kind == "input" ? error : warning, compiled[index].name,
                "the {} {} is not in the source; the compiler may have split the graph there", kind,
                to_string(compiled[index].shape));
  }
  std::vector<std::size_t> in_source_order;
  for (const auto& pair : side.pairs) in_source_order.push_back(pair.source);
  std::ranges::sort(in_source_order);
  for (std::size_t position = 0; const auto& pair : side.pairs) {
    const TensorDesc& from = source[pair.source];
    const TensorDesc& to = compiled[pair.compiled];
    if (in_source_order[position++] != pair.source) {
      add_finding(report, "reordered", warning, to.name,
                  "{0} {1} of the source is {0} {2} here; bind it by name, not by position", kind, pair.source,
                  pair.compiled);
    }
    if (pair.basis == match::Basis::position) {
      add_finding(report, "ambiguous", warning, to.name,
                  "several {}s have the shape {}, and no name distinguishes them; '{}' is only a guess. `npuio verify` "
                  "pairs outputs by their values",
                  kind, to_string(to.shape), from.name);
      continue;
    }
    if (from.name != to.name) {
      add_finding(report, "renamed", warning, to.name,
                  "it is '{}' in the source (paired by {}); use the new name, or store the old with --write-spec",
                  from.name, to_string(pair.basis));
    }
    compare_types(report, from, to);
    compare_shapes(report, from, to, pair);
    compare_normalization(report, from, to);
  }
}

}  // namespace

Report diff(const Model& source, const Model& compiled) {
  Report report;
  const match::Pairing pairing = match::pair_tensors(source, compiled);
  add_pairs(report, pairing, source, compiled);
  compare_side(report, pairing.inputs, source.inputs, compiled.inputs, "input");
  compare_side(report, pairing.outputs, source.outputs, compiled.outputs, "output");
  sort_findings(report);
  return report;
}

}  // namespace npuio
