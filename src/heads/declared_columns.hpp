#pragma once

#include "heads/head_match.hpp"

namespace npuio::heads {

/// The match that the declared columns make. `matches` are those that the heads' matchers found.
/// Throws if the columns do not add up to an axis of their output.
HeadMatch match_declared_columns(const HeadMatchContext& context, const HeadMatches& matches);

}  // namespace npuio::heads
