// From what is declared about a model's outputs to all that follows from it.
#pragma once

#include "heads/head_match.hpp"

namespace npuio {

struct ResolvedHead {
  HeadMeaning head;
  std::map<std::size_t, OutputMeaning> outputs;  ///< by index; the others are not used
};

/// Separates what a file or the user declared from what an earlier resolution added.
heads::DeclaredHead collect_declared(const HeadMeaning& head, std::span<const TensorDesc> outputs);

heads::InputFacts collect_input_facts(std::span<const TensorDesc> inputs);

/// Selects the head, and infers the values that are not declared. What remains open becomes a question.
ResolvedHead resolve_head(std::span<const TensorDesc> outputs, const heads::DeclaredHead& declared,
                          const heads::InputFacts& input);

/// Replaces each output's meaning with the resolved one.
void assign_meanings(const ResolvedHead& resolved, std::span<TensorDesc> outputs);

/// The message for a head that is recognised and cannot be decoded; nothing for any other.
std::optional<std::string> explain_unsupported_head(const HeadMeaning& head);

/// The batch size of the first image input; nothing if it is dynamic, or if there is none.
std::optional<std::int64_t> find_batch_size(std::span<const TensorDesc> inputs);

}  // namespace npuio
