#include "facts.hpp"

#include "app/json.hpp"

namespace npuio::python {
namespace {

Facts to_python_dict(const app::Json& json) {
  return nb::borrow<nb::dict>(nb::module_::import_("json").attr("loads")(app::dump(json)));
}

}  // namespace

Facts to_json_dict(const TensorDesc& desc) { return to_python_dict(app::to_json_value(desc)); }
Facts to_json_dict(const HeadMeaning& head) { return to_python_dict(app::to_json_value(head)); }
Facts to_json_dict(const Model& model) { return to_python_dict(app::to_json_value(model)); }

Facts to_json_dict(const Attributes& attributes) {
  Facts facts;
  for (const auto& [key, value] : attributes) facts[nb::cast(key)] = value;
  return facts;
}

}  // namespace npuio::python
