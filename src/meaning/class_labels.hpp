#pragma once

#include "heads/parameters.hpp"

namespace npuio {

/// The label of each class, after any offset. Throws if the labels cannot belong to this model.
Labels labels_by_class(const HeadMeaning& head);

}  // namespace npuio
