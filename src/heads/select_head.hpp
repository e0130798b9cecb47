#pragma once

#include "heads/head_match.hpp"

namespace npuio::heads {

struct HeadSelection {
  std::optional<HeadMatch> match;
  std::vector<Question> questions;
};

/// Runs every head's matcher, and takes the only match with the best evidence. A tie is a question.
/// Throws if a head that the user named does not match.
HeadSelection select_head(const HeadMatchContext& context);

}  // namespace npuio::heads
