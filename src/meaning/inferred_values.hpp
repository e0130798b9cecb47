// The values that follow once a head is selected. Each function sets its value and that value's evidence, adds a
// question, or leaves the value unknown.
#pragma once

#include "heads/head_match.hpp"

namespace npuio {

void infer_score_kind(const heads::HeadMatchContext& context, const heads::HeadMatch& match, HeadMeaning& head);
void infer_box_units(const heads::HeadMatchContext& context, const heads::HeadMatch& match, HeadMeaning& head);
void infer_anchors(const heads::HeadMatch& match, HeadMeaning& head);

}  // namespace npuio
