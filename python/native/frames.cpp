#include "frames.hpp"

#include "image/frame.hpp"
#include "pickle.hpp"

namespace npuio::python {
namespace {

struct HeldPlane {
  Plane plane;
  Array memory;
};

/// In bytes; 0 for an array with no rows.
std::int64_t get_row_stride(const Value& value) {
  if (value.shape.size() < 2 || value.shape[0] == 0) return 0;
  return value.strides.empty() ? std::ssize(value.bytes()) / value.shape[0] : value.strides[0];
}

HeldPlane to_plane(nb::handle object, std::int64_t offset, std::optional<std::int64_t> stride) {
  if (nb::isinstance<HeldPlane>(object)) return nb::cast<HeldPlane>(object);
  if (nb::isinstance<nb::int_>(object)) return {{{}, nb::cast<int>(object), offset, stride.value_or(0)}, {}};
  Array memory = as_array(object);
  Value value = to_value(memory);
  if (value.dtype != DType::uint8)
    fail("a frame's memory must be bytes or uint8, but {} was given; convert it with astype()", to_string(value.dtype));
  if (!value.strides.empty()) {
    const std::int64_t pixel_bytes = value.shape.size() == 3 ? value.shape[2] : 1;
    const bool has_dense_rows = value.shape.size() > 1 && value.strides.back() == 1 &&
                                value.strides[1] == pixel_bytes && value.strides[0] >= pixel_bytes * value.shape[1];
    if (!has_dense_rows) memory = make_contiguous(memory);
    value = to_value(memory);
  }
  return {{value.bytes(), -1, offset, stride.value_or(get_row_stride(value))}, memory};
}

void construct_frame(HeldFrame* self, std::string_view pixel_format, HeightWidth size, const Any& planes,
                     std::optional<std::int64_t> stride, std::string_view matrix, std::string_view range) {
  HeldFrame held{{parse_pixel_format(pixel_format), {size.first, size.second}}};
  const nb::list object{nb::handle(as_sequence(planes))};
  if (object.size() > held.frame.planes.size()) fail("{} planes were given; a frame has at most 3", object.size());
  for (const nb::handle item : object) {
    const HeldPlane plane = to_plane(item, 0, stride);
    held.frame.planes[held.memory.size()] = plane.plane;
    held.memory.push_back(plane.memory);
  }
  if (object.size() == 1)
    held.frame = Frame::contiguous(held.frame.format, held.frame.size, Plane(held.frame.planes[0]));
  held.frame.matrix = parse_color_matrix(matrix);
  held.frame.range = parse_color_range(range);
  new (self) HeldFrame(std::move(held));
}

Array map_points_to_frame(const Placement& placement, const Any& points) {
  // numpy.array() makes a copy, which is mapped in place.
  auto result = nb::borrow<Array>(nb::module_::import_("numpy").attr("array")(points, "float64", "order"_a = "C"));
  const Value value = to_value(result);
  const bool is_empty_list = value.shape == Shape{0};
  if (is_empty_list) return allocate_array(DType::float64, {0, 2});
  if (value.shape.empty() || value.shape.back() != 2)
    fail("`points` has the shape {}; its last axis must have 2 entries, x and y", to_string(value.shape));
  const std::span<double> coordinates = value.as<double>();
  for (std::size_t index = 0; index < coordinates.size(); index += 2) {
    const Point mapped = placement.to_frame(Point{coordinates[index], coordinates[index + 1]});
    coordinates[index] = mapped.x;
    coordinates[index + 1] = mapped.y;
  }
  return result;
}

nb::tuple to_rect_tuple(const Rect& rect) { return nb::make_tuple(rect.x, rect.y, rect.width, rect.height); }

}  // namespace

HeldFrame to_held_frame(nb::handle object, std::optional<PixelFormat> format) {
  if (nb::isinstance<HeldFrame>(object)) return nb::cast<HeldFrame>(object);
  const Array array = as_array(object);
  const Shape shape = to_value(array).shape;
  const std::int64_t channels = shape.size() == 3 ? shape[2] : 1;
  if (!format) format = image::get_default_format(channels);
  const int expected_channels = image::get_pixel_bytes(*format);
  const bool is_planar = image::get_plane_count(*format) > 1;
  if (shape.size() < 2 || shape.size() > 3 || channels != expected_channels || (is_planar && shape[0] % 3 != 0) ||
      std::max(shape[0], shape[1]) > INT_MAX) {
    fail("a {} frame must have the shape [{}, width, {}], but {} was given; set pixel_format=, or pass a Frame",
         to_string(*format), is_planar ? "height * 3 / 2" : "height", expected_channels, to_string(shape));
  }
  // OpenCV's I420 array holds two chroma rows in each of its own, so its rows cannot have gaps.
  const HeldPlane plane = to_plane(*format == PixelFormat::i420 ? make_contiguous(array) : array, 0, {});
  const Size size{static_cast<int>(is_planar ? shape[0] / 3 * 2 : shape[0]), static_cast<int>(shape[1])};
  return {Frame::contiguous(*format, size, plane.plane), {plane.memory}};
}

std::optional<Rect> to_crop(nb::handle object) {
  if (object.is_none()) return std::nullopt;
  std::vector<int> numbers;
  if (!nb::try_cast(object, numbers) || numbers.size() != 4) fail("a crop is four integers: x, y, width and height");
  return Rect{numbers[0], numbers[1], numbers[2], numbers[3]};
}

void bind_frames(nb::module_& module) {
  nb::class_<HeldPlane>(module, "Plane", "One plane of a frame. It borrows its memory.")
      .def(
          "__init__",
          [](HeldPlane* self, const Any& memory, std::int64_t offset, std::optional<std::int64_t> stride) {
            new (self) HeldPlane(to_plane(memory, offset, stride));
          },
          "memory"_a, "offset"_a = 0, "stride"_a = nb::none(),
          "`memory` is a buffer, or a dma-buf's file descriptor. `offset` and `stride` are in bytes.")
      .def("__repr__", [](const HeldPlane& self) {
        return fmt::format("<Plane at offset {}, stride {}>", self.plane.offset, self.plane.stride);
      });
  nb::class_<HeldFrame>(module, "Frame", "A view of a camera frame.")
      .def("__init__", construct_frame, "pixel_format"_a, "size"_a, "planes"_a, nb::kw_only(), "stride"_a = nb::none(),
           "matrix"_a = "bt601", "range"_a = "limited",
           "`size` is (height, width). `planes` is a list of buffers, dma-bufs or Planes, or one that holds them all "
           "in turn.")
      .def_prop_ro("pixel_format", [](const HeldFrame& self) { return to_string(self.frame.format); })
      .def_prop_ro("size",
                   [](const HeldFrame& self) { return HeightWidth(self.frame.size.height, self.frame.size.width); })
      .def("__repr__", [](const HeldFrame& self) {
        return fmt::format("<Frame {} {}x{}>", to_string(self.frame.format), self.frame.size.width,
                           self.frame.size.height);
      });
  pickled(nb::class_<Placement>(
              module, "Placement",
              "The exact mapping between a frame and a model's input: `source` was resized onto `target`."))
      .def_prop_ro("frame_size", [](const Placement& self) { return HeightWidth(self.frame.height, self.frame.width); })
      .def_prop_ro("input_size", [](const Placement& self) { return HeightWidth(self.input.height, self.input.width); })
      .def_prop_ro(
          "source", [](const Placement& self) { return to_rect_tuple(self.source); }, "x, y, width, height")
      .def_prop_ro(
          "target", [](const Placement& self) { return to_rect_tuple(self.target); }, "x, y, width, height")
      .def(
          "to_frame",
          [](const Placement& self, double x, double y) {
            const Point mapped = self.to_frame(Point{x, y});
            return std::pair(mapped.x, mapped.y);
          },
          "x"_a, "y"_a, "Map a position in the input to the frame's pixels.")
      .def("to_frame", map_points_to_frame, "points"_a,
           "Map points of shape [..., 2], x then y, from the input to the frame. The result is float64 and is not "
           "clipped.")
      .def_prop_ro(
          "transform",
          [](const Placement& self) {
            const Transform transform = self.transform();
            return copy_as_array(transform.data(), DType::float64, {3, 3});
          },
          "The 3x3 matrix that maps the input's (x, y, 1) to the frame's.")
      .def("__repr__", [](const Placement& self) {
        return nb::str("<Placement of {} onto {}>").format(to_rect_tuple(self.source), to_rect_tuple(self.target));
      });
}

}  // namespace npuio::python
