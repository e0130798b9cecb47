#include "frames.hpp"
#include "pickle.hpp"

namespace npuio::python {
namespace {

std::optional<PixelFormat> parse_optional_format(const OptionalString& name) {
  return name ? std::optional(parse_pixel_format(*name)) : std::nullopt;
}

void construct_preprocessor(ArrayPreprocessor* self, const Any& input, const OptionalString& pixel_format,
                            const OptionalString& channels, const OptionalString& fit,
                            const std::optional<OneOrMore<int>>& pad, const OptionalFloats& mean,
                            const OptionalFloats& deviation, std::optional<float> crop_fraction,
                            std::optional<HeightWidth> size, std::string_view interpolation) {
  PreprocessOptions options{.pad = to_vector(pad),
                            .mean = to_vector(mean),
                            .std = to_vector(deviation),
                            .crop_fraction = crop_fraction,
                            .interpolation = parse_interpolation(interpolation)};
  if (channels) options.channels = parse_channel_order(*channels);
  if (fit) options.fit = parse_fit(*fit);
  if (size) options.size = Size{size->first, size->second};
  const nb::object desc = nb::getattr(input, "desc", input);
  if (!nb::isinstance<TensorDesc>(desc))
    throw nb::type_error("a pre-processor is made for one input: a TensorDesc, a NodeArg or a Buffer");
  new (self) ArrayPreprocessor(nb::cast<const TensorDesc&>(desc), options, parse_optional_format(pixel_format));
}

std::pair<Any, Any> preprocess_frames(const ArrayPreprocessor& self, const Any& frame_objects, const Any& out,
                                      const Any& crop) {
  const bool is_batch =
      is_list(frame_objects) || (is_array(frame_objects.ptr()) && nb::cast<int>(frame_objects.attr("ndim")) == 4);
  std::vector<HeldFrame> held_frames;
  std::vector<Frame> frames;
  std::vector<Rect> crops;
  for (const nb::handle item : is_batch ? nb::object(frame_objects) : nb::make_tuple(frame_objects))
    frames.push_back(held_frames.emplace_back(to_held_frame(item, self.format)).frame);
  for (const nb::handle item : is_batch && !crop.is_none() ? nb::object(crop) : nb::make_tuple(crop)) {
    if (const auto rect = to_crop(item)) crops.push_back(*rect);
  }
  const Array result = out.is_none() ? self.forms.allocate() : as_writable_array(out);
  const auto raw = out.is_none() ? to_value(result).bytes() : self.forms.raw(result);
  std::vector<Placement> placements;
  if (raw) {
    without_gil([&] { placements = self.pre(frames, *raw, crops); });
  } else {
    const TensorDesc& desc = self.pre.desc();
    const Value view = to_value(result, desc.dtype);
    const Converter scatter(desc, self.forms.describe_view(view), {.keep_gaps = true});
    without_gil([&] {
      const Value staged = Value::allocate(DType::uint8, {desc.layout().bytes});
      placements = self.pre(frames, staged.bytes(), crops);
      scatter(staged.bytes(), view.bytes());
    });
  }
  return {out.is_none() ? Any(result) : out, is_batch ? nb::cast(placements) : nb::cast(placements[0])};
}

}  // namespace

void bind_preprocessor(nb::module_& module) {
  bind_frames(module);
  using Self = const ArrayPreprocessor&;
  const auto none = nb::none();
  nb::class_<ArrayPreprocessor>(
      module, "Preprocessor", "Camera frame to input tensor in one pass. An unset option is taken from the descriptor.")
      .def("__init__", construct_preprocessor, "desc"_a, "pixel_format"_a = none, nb::kw_only(), "channels"_a = none,
           "fit"_a = none, "pad"_a = none, "mean"_a = none, "std"_a = none, "crop_fraction"_a = none, "size"_a = none,
           "interpolation"_a = "bilinear",
           "`pixel_format` is that of the arrays given, and `channels` the tensor's order. `size` is (height, width), "
           "for a dynamic input.")
      .def("__call__", preprocess_frames, "frame"_a, "out"_a = none, nb::kw_only(), "crop"_a = none,
           "Return (tensor, placement). `crop` is (x, y, width, height). A list of frames fills a batch and gives a "
           "list of placements.")
      .def_prop_ro(
          "desc", [](Self self) { return self.pre.desc(); },
          "The input, with its shape fixed and the normalization that is applied.")
      .def("__getstate__",
           [](Self self) {
             return nb::make_tuple(self.pre.desc(), state_of(self.pre.options()),
                                   self.format ? OptionalString(to_string(*self.format)) : OptionalString());
           })
      .def("__setstate__",
           [](ArrayPreprocessor* self, const nb::tuple& state) {
             new (self) ArrayPreprocessor(nb::cast<TensorDesc>(state[0]), from_state<PreprocessOptions>(state[1]),
                                          parse_optional_format(nb::cast<OptionalString>(state[2])));
           })
      .def("__repr__", [](Self self) {
        return nb::str("<Preprocessor: {} to {!r}>")
            .format(to_string(self.pre.options().fit.value_or(Fit::stretch)), self.pre.desc());
      });
}

}  // namespace npuio::python
