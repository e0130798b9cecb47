// The questions that head selection asks.
#pragma once

#include "heads/head_match.hpp"

namespace npuio::heads {

/// Lists each match with the spec lines that select it.
Question make_choice_question(const HeadMatches& matches);

/// For a named head that the outputs do not match.
Question make_mismatch_question(const HeadMatchContext& context, Head head);

}  // namespace npuio::heads
