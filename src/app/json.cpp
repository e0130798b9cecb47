#include "app/json.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "formats/common/document.hpp"
#include "heads/parameters.hpp"
#include "npuio/check.hpp"
#include "tensor/describe.hpp"

namespace npuio {
namespace app {
namespace {

constexpr int kSchema = 1;

void write_json(const Json& json, std::size_t depth, std::string& text) {  // NOLINT(misc-no-recursion)
  const auto dump_inline = [](const Json& value) { return value.dump(-1, ' ', true, Json::error_handler_t::replace); };
  constexpr std::size_t kMaximumInlineKeyCount = 6;
  const auto is_plain = [](const Json& item) {
    return !item.is_structured() || item.empty() || (item.is_array() && !item.front().is_structured());
  };
  if (!json.is_structured()) {
    text += dump_inline(json);
    return;
  }
  const bool one_line = depth > 0 && (json.is_array() || json.size() <= kMaximumInlineKeyCount) &&
                        std::all_of(json.begin(), json.end(), is_plain);
  const auto make_line_break = [&](std::size_t level) { return one_line ? "" : "\n" + std::string(2 * level, ' '); };
  text += json.is_array() ? '[' : '{';
  for (auto item = json.begin(); item != json.end(); ++item) {
    if (item != json.begin()) text += one_line ? ", " : ",";
    text += make_line_break(depth + 1);
    if (json.is_object()) text += dump_inline(item.key()) + ": ";
    write_json(*item, depth + 1, text);
  }
  text += make_line_break(depth) + (json.is_array() ? ']' : '}');
}

Json to_plain_json(float value) { return to_shortest_decimal(value); }
Json to_plain_json(Size size) { return {size.height, size.width}; }
Json to_plain_json(const auto& value) {
  if constexpr (std::is_enum_v<std::decay_t<decltype(value)>>) {
    return to_string(value);
  } else {
    return value;
  }
}

Json to_plain_json(const std::vector<float>& values) {
  Json list = Json::array();
  for (const float value : values) list.push_back(to_shortest_decimal(value));
  return list;
}

template <class T>
Json to_json_value(const Fact<T>& fact) {
  return fact ? Json{{"value", to_plain_json(fact->value)}, {"origin", to_string(fact->origin)}} : Json();
}

template <class Owner>
void add_parameters(const Owner& owner, Json& json) {
  for_each_parameter_of<Owner>([&](const ParameterSpec& parameter, auto member) {
    json[std::string(parameter.json_key)] = to_json_value(owner.*member);
  });
}

Json to_json_value(const Extent& extent) {
  if (extent.is_fixed()) return extent.value;
  return extent.symbol.empty() ? Json() : Json(extent.symbol);
}

Json to_json_value(const Attributes& attributes) {
  Json json = Json::object();
  for (const auto& [key, value] : attributes)
    json[key] = std::visit([](const auto& held) { return Json(held); }, value);
  return json;
}

Json to_json_value(const Quantization& quantization) {
  // Scales are written with all the digits of their float32 value, which is what other tools print.
  if (!quantization.axis)
    return {{"scale", quantization.scale[0]},
            {"zero_point", quantization.zero_point[0]},
            {"rounding", to_string(quantization.rounding)}};
  return {{"scale", quantization.scale},
          {"zero_point", quantization.zero_point},
          {"axis", *quantization.axis},
          {"rounding", to_string(quantization.rounding)}};
}

Json to_json_value(const MemoryLayout& layout) {
  Json dims = Json::array();
  for (const auto& dim : layout.dims)
    dims.push_back({{"axis", dim.axis}, {"extent", dim.extent}, {"stride", dim.stride}});
  return {{"offset", layout.offset}, {"bytes", layout.bytes}, {"dims", dims}};
}

std::string_view get_box_format(const OutputMeaning& meaning) {
  if (meaning.has(Field::left)) return "distances";
  if (meaning.has(Field::cx)) return "centre and size";
  return meaning.has(Field::w) ? "corner and size" : "corners";
}

Json to_json_value(const OutputMeaning& meaning) {
  Json columns = Json::array();
  for (const auto& [field, count] : meaning.columns)
    columns.push_back(count == 1 ? std::string(to_string(field)) : fmt::format("{}*{}", to_string(field), count));
  const bool has_box = meaning.role() == "boxes" || meaning.role() == "detections";
  return {{"role", meaning.role()},
          {"columns", columns},
          {"origin", to_string(meaning.origin)},
          {"axis", meaning.axis ? Json(*meaning.axis) : Json()},
          {"repeats", meaning.repeats},
          {"stride", meaning.stride > 0 ? Json(meaning.stride) : Json()},
          {"box_format", has_box ? Json(get_box_format(meaning)) : Json()},
          {"box_units", to_json_value(meaning.box_units)},
          {"scores", to_json_value(meaning.scores)}};
}

Json to_normalization_json(const TensorDesc& desc) {
  if (!desc.normalization || desc.normalization->is_identity()) return {};
  Normalization expanded = *desc.normalization;
  if (is_image_shaped(desc) && desc.shape && desc.find_axis('C')) {
    for (auto* values : {&expanded.mean, &expanded.std})
      values->resize((*desc.shape)[desc.axes.find('C')].value, float{values->front()});
  }
  return {{"mean", to_plain_json(expanded.mean)},
          {"std", to_plain_json(expanded.std)},
          {"applied_by", to_string(expanded.applied_by)},
          {"origin", to_string(expanded.origin)}};
}

Json to_json_value(const std::vector<TensorDesc>& tensors) {
  Json list = Json::array();
  for (const auto& desc : tensors) {
    Json entry = {{"index", list.size()}};
    entry.update(app::to_json_value(desc));
    list.push_back(std::move(entry));
  }
  return list;
}

Json with_interface(Json json, const Interface& interface) {
  json["inputs"] = to_json_value(interface.inputs);
  json["outputs"] = to_json_value(interface.outputs);
  return json;
}

}  // namespace

std::string dump(const Json& json) {
  std::string text;
  write_json(json, 0, text);
  return text;
}

double to_shortest_decimal(float value) { return as_number(parse_scalar(fmt::format("{}", value))).value_or(value); }

Json to_json_value(const TensorDesc& desc) {
  Json shape = desc.shape ? Json::array() : Json();
  for (const Extent& extent : desc.shape.value_or(std::vector<Extent>{})) shape.push_back(to_json_value(extent));
  Json json = {{"name", desc.name},
               {"name_origin", to_string(desc.name_origin)},
               {"aliases", desc.aliases},
               {"kind", to_string(desc.kind)},
               {"shape", shape},
               {"axes", desc.axes.empty() ? Json() : Json(desc.axes)},
               {"dtype", desc.dtype == DType::unknown ? Json() : Json(to_string(desc.dtype))}};
  if (desc.source_dtype) json["source_dtype"] = to_string(*desc.source_dtype);
  json["quantization"] = desc.quantization ? to_json_value(*desc.quantization) : Json();
  json["normalization"] = to_normalization_json(desc);
  json["memory"] = desc.memory ? to_json_value(*desc.memory) : Json();
  if (desc.memory && !desc.axes.empty()) json["layout"] = layout_name(desc);
  if (desc.image) {
    json["image"] = {{"normalization_known", desc.normalization.has_value()}};
    add_parameters(*desc.image, json["image"]);
  }
  if (desc.meaning) json["meaning"] = to_json_value(*desc.meaning);
  if (!desc.producer.empty()) json["producer"] = desc.producer;
  json["vendor"] = to_json_value(desc.vendor);
  return json;
}

Json to_json_value(const HeadMeaning& head) {
  Json questions = Json::array();
  for (const auto& question : head.questions)
    questions.push_back({{"about", question.about},
                         {"readings", question.readings},
                         {"remedy", question.remedy},
                         {"specs", question.specs}});
  Json json;
  add_parameters(head, json);
  if (!head.name) json["box_units"] = nullptr;
  json["questions"] = std::move(questions);
  json["evidence"] = head.evidence;
  return json;
}

Json to_json_value(const Model& model) {
  Json json = with_interface({{"schema", kSchema}, {"model", model.name}, {"format", model.format}}, model);
  for (const auto& part : model.subgraphs) {
    json["subgraphs"].push_back(with_interface(
        {{"name", part.name}, {"device", to_string(part.device)}, {"vendor", to_json_value(part.vendor)}}, part));
  }
  for (const auto& signature : model.signatures)
    json["signatures"].push_back(with_interface({{"name", signature.name}}, signature));
  for (const auto& set : model.shape_sets) json["shape_sets"].push_back(with_interface(Json::object(), set));
  json["head"] = to_json_value(model.head);
  json["vendor"] = to_json_value(model.vendor);
  // Keys are unique and sorted already, and an ordered object's own insertion searches all that came before.
  Json::object_t metadata;
  for (const auto& [key, value] : model.metadata) metadata.push_back({key, value});
  json["metadata"] = std::move(metadata);
  json["warnings"] = model.warnings;
  for (const auto& conflict : model.conflicts) json["warnings"].push_back(conflict);
  return json;
}

}  // namespace app

std::string to_json(const Model& model) { return app::dump(app::to_json_value(model)); }

std::string to_json(const Report& report) {
  using app::Json;
  Json json = {{"findings", Json::array()}};
  for (const auto& finding : report.findings) {
    json["findings"].push_back({{"code", finding.code},
                                {"severity", to_string(finding.severity)},
                                {"tensor", finding.tensor.empty() ? Json() : Json(finding.tensor)},
                                {"message", finding.message}});
  }
  for (const auto& [is_input, source, compiled, basis] : report.pairs) {
    json["pairs"].push_back({{"side", is_input ? "input" : "output"},
                             {"source", source ? Json(source->name) : Json()},
                             {"compiled", compiled ? Json(compiled->name) : Json()},
                             {"by", basis.empty() ? Json() : Json(basis)}});
  }
  for (const auto& each : report.comparisons) {
    json["outputs"].push_back({{"tensor", each.tensor},
                               {"cosine", each.cosine},
                               {"snr_db", each.snr},
                               {"worst_error", each.worst_error},
                               {"saturated", each.saturated},
                               {"agrees", each.agrees}});
  }
  return app::dump(json);
}

}  // namespace npuio
