#include "decoder.hpp"

#include "facts.hpp"
#include "session.hpp"
#include "tensor/describe.hpp"

namespace npuio::python {
namespace {

struct FoundArrays {
  Task task;
  Array boxes;
  Array scores;
  Array classes;
  std::optional<Array> mask;
  Decoder decoder;
};

std::vector<OptionalString> get_labels(const FoundArrays& found) {
  std::vector<OptionalString> labels;
  for (const auto index : nb::cast<Shape>(found.classes.attr("tolist")())) {
    const std::string& label = found.decoder.label(index);
    labels.push_back(label.empty() ? OptionalString() : label);
  }
  return labels;
}

Decoder create_decoder(const Any& given, const DecodeOptions& options) {
  if (nb::isinstance<Model>(given)) return Decoder(nb::cast<const Model&>(given), options);
  if (nb::isinstance<Session>(given)) {
    const InferenceSession& session = *nb::cast<const Session&>(given);
    Model model = session.model();
    model.outputs = session.native().outputs;
    return Decoder(model, options);
  }
  std::vector<TensorDesc> outputs;
  for (const nb::handle each : nb::isinstance<nb::sequence>(given) ? nb::object(given) : nb::make_tuple(given)) {
    const nb::object desc = nb::getattr(each, "desc", each);
    if (!nb::isinstance<TensorDesc>(desc))
      throw nb::type_error("a decoder is made for a Model, a session, or a list of descriptors");
    outputs.push_back(nb::cast<TensorDesc>(desc));
  }
  return Decoder(std::move(outputs), options);
}

/// One array for each output, from a list, a dictionary by name, or a single buffer.
std::vector<Array> collect_arrays(const Any& given, const std::vector<TensorDesc>& outputs) {
  const auto to_array = [](nb::handle each) {
    return as_array(nb::isinstance<Buffer>(each) ? each.attr("data")() : nb::borrow(each));
  };
  std::vector<Array> arrays;
  if (nb::isinstance<nb::dict>(given)) {
    arrays.resize(outputs.size());
    for (const auto& [name, each] : nb::borrow<nb::dict>(given))
      arrays[find_tensor_index(outputs, nb::cast<std::string_view>(name), "output")] = to_array(each);
    std::erase_if(arrays, [](const Array& array) { return !array.is_valid(); });
  } else {
    for (const nb::handle each : as_sequence(given)) arrays.push_back(to_array(each));
  }
  if (arrays.size() != outputs.size())
    fail("the decoder reads {} outputs, and {} were given", outputs.size(), arrays.size());
  return arrays;
}

Any decode_arrays(const ArrayDecoder& self, const Any& given, const std::optional<OneOrMore<Placement>>& placed) {
  const auto& outputs = self.decoder.outputs();
  const std::vector<Array> arrays = collect_arrays(given, outputs);
  std::vector<std::span<const std::byte>> buffers;
  for (const auto& forms : self.forms) {
    const auto raw = forms ? forms->raw(arrays[buffers.size()]) : std::nullopt;
    if (!raw) break;
    buffers.emplace_back(*raw);
  }
  std::vector<Value> values;
  while (buffers.size() < arrays.size() && values.size() < arrays.size())
    values.push_back(to_value(arrays[values.size()], outputs[values.size()].dtype));
  const std::vector<Placement> placements = to_vector(placed);
  const bool has_list = placed && placed->index() == 1;
  std::vector<Found> found;
  without_gil([&] {
    std::int64_t item_count = std::ssize(placements);
    if (!has_list && values.empty()) item_count = self.decoder.batch(buffers);
    if (!has_list && !values.empty())
      item_count = self.decoder.batch(values, placed ? std::optional(placements[0]) : std::nullopt);
    for (std::int64_t item = 0; item < item_count; ++item) {
      const auto placement = placed ? std::optional(placements[has_list ? item : 0]) : std::nullopt;
      found.push_back(values.empty() ? self.decoder(buffers, placement, item) : self.decoder(values, placement, item));
    }
  });
  if (!has_list && found.size() == 1) return found_object(found[0], self.decoder);
  nb::list results;
  for (const Found& each : found) results.append(found_object(each, self.decoder));
  return results;
}

}  // namespace

ArrayDecoder::ArrayDecoder(Decoder made) : decoder(std::move(made)) {
  for (const TensorDesc& desc : decoder.outputs())
    forms.push_back(desc.memory ? std::optional<BufferShapes>(desc) : std::nullopt);
}

nb::object found_object(const Found& found, const Decoder& decoder) {
  return nb::cast(FoundArrays{
      found.task, copy_as_array(found.boxes.data(), DType::float32, {std::ssize(found.boxes), 4}),
      copy_as_array(found.scores.data(), DType::float32, {std::ssize(found.scores)}),
      copy_as_array(found.classes.data(), DType::int32, {std::ssize(found.classes)}),
      found.task == Task::segmentation ? std::optional(copy_as_array(found.mask.data(), DType::int32,
                                                                     {found.mask_size.height, found.mask_size.width}))
                                       : std::nullopt,
      decoder});
}

void bind_decoder(nb::module_& module) {
  nb::class_<FoundArrays>(module, "Found", "Decoded results for one image, sorted by descending score.")
      .def_prop_ro("task", [](const FoundArrays& self) { return to_string(self.task); })
      .def_ro("boxes", &FoundArrays::boxes,
              "x1, y1, x2, y2, in the frame's pixels if a placement was given and in the input's otherwise.")
      .def_ro("scores", &FoundArrays::scores)
      .def_ro("classes", &FoundArrays::classes, "The model's own indices.")
      .def_prop_ro("labels", get_labels)
      .def_ro("mask", &FoundArrays::mask,
              "For segmentation, a class for each cell of the output that the frame covers.")
      .def("__len__", [](const FoundArrays& self) { return nb::len(self.scores); })
      .def("__repr__", [](const FoundArrays& self) {
        return nb::str("<Found by {}: classes {}, scores {}>")
            .format(to_string(self.task), self.classes, self.scores.attr("round")(2));
      });
  nb::class_<ArrayDecoder>(module, "Decoder",
                           "Output buffers to classes, boxes or a mask. It reads device buffers as they are.")
      .def(
          "__init__",
          [](ArrayDecoder* self, const Any& outputs, const OptionalString& head, std::optional<HeightWidth> input_size,
             int top_k, const nb::kwargs& stated) {
            DecodeOptions options{head_from(stated), {}, top_k};
            if (head) options.head.name = npuio::stated(parse_head(*head));
            if (input_size) options.input_size = Size{input_size->first, input_size->second};
            new (self) ArrayDecoder(create_decoder(outputs, options));
          },
          "outputs"_a, "head"_a = nb::none(), "input_size"_a = nb::none(), "top_k"_a = DecodeOptions{}.top_k,
          "stated"_a,
          "`outputs` is a Model, a session or a list of descriptors, and `input_size` (height, width).\n\n"
          "Further keywords are a spec file's keys for the head, such as threshold, iou, labels and box_units.")
      .def("__call__", decode_arrays, "buffers"_a, "placement"_a = nb::none(),
           "Decode device buffers, or the arrays that run() returns. A batch gives a list.")
      .def_prop_ro(
          "head", [](const ArrayDecoder& self) { return to_json_dict(self.decoder.head()); },
          "Every setting in use, with its origin.")
      .def("__repr__", [](const ArrayDecoder& self) {
        const auto& name = self.decoder.head().name;
        return fmt::format("<Decoder {}, threshold {}>", name ? to_string(name->value) : "for dynamic outputs",
                           stated_or(self.decoder.head().threshold, 0));
      });
}

}  // namespace npuio::python
