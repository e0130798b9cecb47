#include "check/diagnose.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "check/findings.hpp"
#include "check/hypotheses.hpp"
#include "session/twin.hpp"
#include "tensor/describe.hpp"
#include "tensor/fail.hpp"
#include "tensor/graph_tail.hpp"

namespace npuio::verification {
namespace {

using enum Severity;

/// A hypothesis is reported only if it leaves at most this fraction of the squared error.
constexpr double kMaxResidualFraction = 0.25;

/// The source model, taking and giving real values in the compiled model's order and shapes.
class ReferenceModel {
 public:
  ReferenceModel(const DiagnosisInput& diagnosis_input, const match::Side& outputs) {
    const auto as_float32 = [](const TensorDesc& native) {
      TensorDesc desc = native;
      desc.dtype = DType::float32;
      desc.quantization.reset();
      desc.memory = TensorDesc::dense(native.fixed_shape(), DType::float32).memory;
      return desc;
    };
    // Pixels that are stored as they are stay so, for a source that stores them with a scale.
    for (const auto& input : diagnosis_input.compiled.inputs)
      float_interface_.inputs.push_back(input.dtype == DType::uint8 && !input.quantization ? input : as_float32(input));
    for (const auto& pair : outputs.pairs)
      float_interface_.outputs.push_back(as_float32(diagnosis_input.compiled.outputs[pair.compiled]));
    bindings_ = session::make_twin({float_interface_}, diagnosis_input.source, {.pairs_by_position = true})->bind(0);
  }

  /// One result for each pair.
  std::vector<Reals> operator()(const std::vector<Reals>& inputs) const {
    for (std::size_t index = 0; index < inputs.size(); ++index) {
      std::ranges::copy(from_reals(float_interface_.inputs[index], inputs[index], {}),
                        bindings_->memory[backends::kInputs][index][0].begin());
    }
    bindings_->run();
    std::vector<Reals> outputs;
    for (const auto& desc : float_interface_.outputs)
      outputs.push_back(to_reals(desc, bindings_->memory[backends::kOutputs][outputs.size()][0]));
    return outputs;
  }

 private:
  Interface float_interface_;
  std::unique_ptr<backends::Bindings> bindings_;
};

Reals round_trip(const TensorDesc& desc, const Reals& reals) { return to_reals(desc, from_reals(desc, reals, {})); }

bool is_constant(const Reals& reals) {
  const auto known = std::ranges::find_if(reals, [](float value) { return !std::isnan(value); });
  return std::all_of(known, reals.end(), [&](float value) { return std::isnan(value) || value == *known; });
}

double compute_sum(const Reals& reals) { return std::reduce(reals.begin(), reals.end(), 0.0); }

/// Whether these could be a softmax's results, allowing for 8-bit rounding.
bool is_distribution(const Reals& reals) {
  constexpr double kSumTolerance = 0.25;
  return reals.size() > 1 && std::ranges::min(reals) >= 0 && std::abs(compute_sum(reals) - 1) < kSumTolerance;
}

class Diagnosis {
 public:
  explicit Diagnosis(const DiagnosisInput& diagnosis_input)
      : input_(diagnosis_input),
        pairing_(match::pair_tensors(diagnosis_input.source->shape_sets[0], diagnosis_input.compiled)),
        pairs_(pairing_.outputs.pairs),
        reference_(diagnosis_input, pairing_.outputs),
        expected_(reference_(diagnosis_input.inputs)),
        order_(pairs_.size()),
        explained_(pairs_.size()) {
    std::iota(order_.begin(), order_.end(), 0);
  }

  Report run() {
    if (pairs_.empty()) fail("no output of the compiled model has a counterpart in the source; see `npuio diff`");
    pair_ambiguous_outputs();
    for (std::size_t pair_index = 0; pair_index < pairs_.size(); ++pair_index) {
      report_.comparisons.push_back(compare(get_desc(pair_index), get_expected(pair_index), get_observed(pair_index)));
      baseline_errors_.push_back(
          mean_squared_error(round_trip(get_desc(pair_index), get_expected(pair_index)), get_observed(pair_index)));
    }
    const bool is_exact = std::ranges::all_of(baseline_errors_, [](double error) { return error == 0; });
    if (!is_exact && !test_input_hypotheses()) {
      test_output_swaps();
      for (std::size_t pair_index = 0; pair_index < pairs_.size(); ++pair_index) {
        if (!explained_[pair_index] && !test_storage_hypotheses(pair_index)) report_remaining_mismatch(pair_index);
      }
    }
    for (const auto index : pairing_.outputs.added)
      add_finding(report_, "added", note, input_.compiled.outputs[index].name,
                  "it has no counterpart in the source, and was not compared");
    add_pairs(report_, pairing_, input_.source->shape_sets[0], input_.compiled);
    for (auto& pair : report_.pairs) {
      if (!pair.is_input && pair.compiled && std::ranges::count(paired_by_values_, pair.compiled->name) > 0)
        pair.basis = "values";
    }
    sort_findings(report_);
    return std::move(report_);
  }

 private:
  [[nodiscard]] const TensorDesc& get_desc(std::size_t pair_index) const {
    return input_.compiled.outputs[pairs_[pair_index].compiled];
  }
  [[nodiscard]] const Reals& get_observed(std::size_t pair_index) const {
    return input_.outputs[pairs_[pair_index].compiled];
  }
  [[nodiscard]] const Reals& get_expected(std::size_t pair_index) const { return expected_[order_[pair_index]]; }

  /// Greedily pairs the outputs that were paired only by position, in order of ascending error.
  void pair_ambiguous_outputs() {
    std::vector<std::tuple<double, std::size_t, std::size_t>> distances;
    for (std::size_t pair_index = 0; pair_index < pairs_.size(); ++pair_index) {
      for (std::size_t other_index = 0;
           pairs_[pair_index].basis == match::Basis::position && other_index < pairs_.size(); ++other_index) {
        if (pairs_[other_index].basis == match::Basis::position &&
            get_desc(other_index).shape == get_desc(pair_index).shape)
          distances.emplace_back(mean_squared_error(expected_[other_index], get_observed(pair_index)), pair_index,
                                 other_index);
      }
    }
    std::ranges::sort(distances);
    const std::vector<match::Pair> positional_pairs = pairs_;
    std::vector<bool> is_paired(pairs_.size());
    std::vector<bool> is_source_used(pairs_.size());
    for (auto entry = distances.begin(); entry != distances.end(); ++entry) {
      const auto [distance, pair_index, other_index] = *entry;
      if (is_paired[pair_index] || is_source_used[other_index]) continue;
      is_paired[pair_index] = true;
      is_source_used[other_index] = true;
      order_[pair_index] = other_index;
      pairs_[pair_index].source = positional_pairs[other_index].source;
      const auto runner_up = std::find_if(distances.begin(), distances.end(), [&](auto& candidate) {
        return std::get<1>(candidate) == std::get<1>(*entry) && &candidate != &*entry;
      });
      const std::string& name = input_.source->shape_sets[0].outputs[pairs_[pair_index].source].name;
      if (compare(get_desc(pair_index), get_expected(pair_index), get_observed(pair_index)).agrees &&
          (runner_up == distances.end() || distance < kMaxResidualFraction * std::get<0>(*runner_up))) {
        paired_by_values_.push_back(get_desc(pair_index).name);
        add_finding(report_, "paired-by-values", note, get_desc(pair_index).name,
                    "its values are those of the source's '{}'; --write-spec stores that name", name);
      } else {
        add_finding(report_, "ambiguous", warning, get_desc(pair_index).name,
                    "its values do not identify one of the source's outputs ('{}' is nearest); try another input",
                    name);
      }
    }
  }

  /// A fault at an input must account for every output at once.
  bool test_input_hypotheses() {
    double best = kMaxResidualFraction;
    std::optional<Finding> finding;
    // Each output's error is relative to its signal power, so that large values do not dominate.
    constexpr double kMinPower = 1e-12;
    std::vector<double> weights;
    for (std::size_t pair_index = 0; pair_index < pairs_.size(); ++pair_index)
      weights.push_back(
          1 /
          std::max(mean_squared_error(Reals(get_observed(pair_index).size()), get_observed(pair_index)), kMinPower));
    for (std::size_t index = 0; index < input_.inputs.size(); ++index) {
      const TensorDesc& input = input_.compiled.inputs[index];
      double baseline_error = 0;
      for (std::size_t pair_index = 0; const Reals& baseline_output : predict(index, input_.inputs[index])) {
        baseline_error += weights[pair_index] * std::min(baseline_errors_[pair_index],
                                                         mean_squared_error(baseline_output, get_observed(pair_index)));
        ++pair_index;
      }
      if (baseline_error == 0) continue;
      std::vector<FaultHypothesis> hypotheses = make_preprocessing_hypotheses(input);
      std::ranges::move(make_storage_hypotheses(input), std::back_inserter(hypotheses));
      for (const FaultHypothesis& hypothesis : hypotheses) {
        const std::vector<Reals> predicted = predict(index, hypothesis.apply(input_.inputs[index]));
        double residual_error = 0;
        for (std::size_t pair_index = 0; pair_index < pairs_.size(); ++pair_index)
          residual_error += weights[pair_index] * mean_squared_error(predicted[pair_index], get_observed(pair_index));
        const auto agrees = [&](std::size_t pair_index) {
          return compare(get_desc(pair_index), predicted[pair_index], get_observed(pair_index)).agrees;
        };
        if (!(residual_error < best * baseline_error) || !std::ranges::all_of(order_, agrees) ||
            std::ranges::all_of(predicted, is_constant))
          continue;
        best = residual_error / baseline_error;
        finding = Finding{std::string(hypothesis.code), error, input.name,
                          fmt::format("at this input, {}. That accounts for {:.1f}% of the error",
                                      hypothesis.description, 100 * (1 - best))};
      }
    }
    if (finding) report_.findings.push_back(*finding);
    return finding.has_value();
  }

  /// The stored outputs if one input held `values`.
  [[nodiscard]] std::vector<Reals> predict(std::size_t index, Reals values) const {
    std::vector<Reals> inputs = input_.inputs;
    std::ranges::replace_if(values, [](float value) { return std::isnan(value); }, 0.0F);
    inputs[index] = round_trip(input_.compiled.inputs[index], values);
    const std::vector<Reals> results = reference_(inputs);
    std::vector<Reals> stored;
    for (const std::size_t pair_index : order_)
      stored.push_back(round_trip(get_desc(stored.size()), results[pair_index]));
    return stored;
  }

  void test_output_swaps() {
    for (std::size_t pair_index = 0; pair_index < pairs_.size(); ++pair_index) {
      for (std::size_t other_index = 0;
           other_index < pairs_.size() && !explained_[pair_index] && baseline_errors_[pair_index] > 0; ++other_index) {
        if (other_index == pair_index || get_observed(other_index).size() != get_observed(pair_index).size()) continue;
        // Buffers are swapped before they are dequantized, arrays after.
        std::vector<std::byte> bytes = from_reals(get_desc(other_index), get_expected(other_index), {});
        bytes.resize(get_desc(pair_index).layout().bytes);
        for (const Reals& predicted :
             {to_reals(get_desc(pair_index), bytes), round_trip(get_desc(pair_index), get_expected(other_index))}) {
          if (explained_[pair_index] ||
              !explains_error(pair_index, predicted, mean_squared_error(predicted, get_observed(pair_index))))
            continue;
          explained_[pair_index] = true;
          add_finding(report_, "outputs-swapped", error, get_desc(pair_index).name,
                      "it holds the values of '{}' ({:.1f} dB), so the outputs are swapped; bind them by name",
                      get_desc(other_index).name,
                      compare(get_desc(pair_index), predicted, get_observed(pair_index)).snr);
        }
      }
    }
  }

  /// `residual_error` is the mean squared error of `predicted`.
  [[nodiscard]] bool explains_error(std::size_t pair_index, const Reals& predicted, double residual_error) const {
    return residual_error < kMaxResidualFraction * baseline_errors_[pair_index] &&
           compare(get_desc(pair_index), predicted, get_observed(pair_index)).agrees;
  }

  bool test_storage_hypotheses(std::size_t pair_index) {
    if (baseline_errors_[pair_index] == 0) return false;
    double best = std::numeric_limits<double>::infinity();
    std::optional<Finding> finding;
    // A buffer of zeros indicates a device that never ran, even if a hypothesis predicts it.
    const bool is_all_zero = std::ranges::all_of(from_reals(get_desc(pair_index), get_observed(pair_index), {}),
                                                 [](std::byte byte) { return byte == std::byte{0}; });
    for (const FaultHypothesis& hypothesis :
         is_all_zero ? std::vector<FaultHypothesis>{} : make_storage_hypotheses(get_desc(pair_index))) {
      const Reals predicted = hypothesis.apply(get_expected(pair_index));
      const double residual_error = mean_squared_error(predicted, get_observed(pair_index));
      if (residual_error >= best || !explains_error(pair_index, predicted, residual_error)) continue;
      best = residual_error;
      finding = Finding{std::string(hypothesis.code), error, get_desc(pair_index).name,
                        fmt::format("{}. Allowing for that gives {:.1f} dB", hypothesis.description,
                                    compare(get_desc(pair_index), predicted, get_observed(pair_index)).snr)};
    }
    if (finding) report_.findings.push_back(*finding);
    return finding.has_value();
  }

  void report_remaining_mismatch(std::size_t pair_index) {
    const Comparison& result = report_.comparisons[pair_index];
    if (result.agrees) return;
    if (const auto range = real_range(get_desc(pair_index));
        range && compare(get_desc(pair_index), round_trip(get_desc(pair_index), get_expected(pair_index)),
                         get_observed(pair_index))
                     .agrees) {
      add_finding(
          report_, result.saturated > 0 ? "saturated" : "coarse-output", error, result.tensor,
          "the device is right as far as its range of {:.4g} to {:.4g} in steps of {:.4g} allows, but that gives "
          "only {:.1f} dB, with {:.1f}% saturated; calibrate on data like this, or keep this output in 16 bits",
          range->lowest, range->highest, get_desc(pair_index).quantization.value_or(Quantization{{0}}).scale[0],
          result.snr, 100 * result.saturated);
      return;
    }
    const TensorDesc& source = input_.source->shape_sets[0].outputs[pairs_[pair_index].source];
    if (classify_operator(source.producer) == OperatorKind::softmax && is_distribution(get_expected(pair_index)) &&
        !is_distribution(get_observed(pair_index)) && !is_constant(get_observed(pair_index))) {
      add_finding(report_, "probability-sum", error, result.tensor,
                  "the source's probabilities sum to 1, but the device's values sum to {:.4g}, so they are not its "
                  "softmax; check the output's type and scale, and that the compiler kept the softmax",
                  compute_sum(get_observed(pair_index)));
      return;
    }
    add_finding(report_, "unexplained", error, result.tensor,
                "it differs from the source (cosine {:.4f}, {:.1f} dB, worst error {:.4g}), and no common fault "
                "explains that; {}",
                result.cosine, result.snr, result.worst_error,
                is_constant(get_observed(pair_index))
                    ? "it is constant, so check that the device ran and that its buffer was synced"
                    : "check that the input was the same, then compare layer by layer with the vendor's tools");
  }

  const DiagnosisInput& input_;
  match::Pairing pairing_;
  std::vector<match::Pair>& pairs_;
  ReferenceModel reference_;
  std::vector<Reals> expected_;
  std::vector<std::size_t> order_;  ///< for each pair, its entry in `expected_`
  std::vector<double>
      baseline_errors_;  ///< for each pair, the error that the output's own quantization does not explain
  std::vector<bool> explained_;
  std::vector<std::string> paired_by_values_;
  Report report_;
};

}  // namespace

Report diagnose(const DiagnosisInput& diagnosis_input) { return Diagnosis(diagnosis_input).run(); }

}  // namespace npuio::verification
