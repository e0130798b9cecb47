// Descriptions as the dictionaries and lists that `npuio inspect --json` shows.
#pragma once

#include "bindings.hpp"

namespace npuio::python {

using Facts = nb::typed<nb::dict, nb::str, Any>;

Facts to_json_dict(const TensorDesc& desc);
Facts to_json_dict(const HeadMeaning& head);
Facts to_json_dict(const Model& model);
Facts to_json_dict(const Attributes& attributes);

}  // namespace npuio::python
