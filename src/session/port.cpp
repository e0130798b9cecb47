#include "session/port.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "convert/arithmetic.hpp"
#include "formats/common/reader.hpp"
#include "tensor/checked.hpp"
#include "tensor/describe.hpp"
#include "tensor/layout.hpp"

namespace npuio::session {
namespace {

Shape drop_unit_extents(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

/// `desc`'s memory under another shape that differs only in axes of length 1.
TensorDesc reshape_unit_axes(TensorDesc desc, const Shape& shape) {
  const Shape current = desc.fixed_shape();
  if (current == shape) return desc;
  std::vector<int> new_axes(current.size(), -1);
  for (std::size_t axis = 0, other = 0; axis < current.size(); ++axis) {
    if (current[axis] == 1) continue;
    while (shape[other] == 1) ++other;
    new_axes[axis] = static_cast<int>(other++);
  }
  MemoryLayout layout = desc.layout();
  std::erase_if(layout.dims, [&](const MemoryDim& dim) { return new_axes[dim.axis] < 0; });
  for (auto& dim : layout.dims) dim.axis = new_axes[dim.axis];
  if (desc.quantization && desc.quantization->axis) desc.quantization->axis = new_axes[*desc.quantization->axis];
  desc.shape = to_extents(shape);
  desc.memory = std::move(layout);
  desc.axes.clear();
  return desc;
}

/// The extents of `desc` in the order of `axes`, if it has those letters; else in its own.
Shape get_shape_along(const TensorDesc& desc, std::string_view axes) {
  Shape current = desc.fixed_shape();
  if (axes.empty() || !std::ranges::is_permutation(desc.axes, axes)) return current;
  Shape shape;
  for (const char letter : axes) shape.push_back(current[desc.axes.find(letter)]);
  return shape;
}

}  // namespace

bool looks_normalized(const Value& value) {
  if (!is_float(value.dtype)) return false;
  const Value real = Value::allocate(DType::float32, value.shape);
  Converter(value.desc(), real.desc())(value.bytes(), real.bytes());
  constexpr float kLargestNormalized = 6;
  return std::ranges::all_of(real.as<float>(), [](float x) { return std::fabs(x) <= kLargestNormalized; }) &&
         std::ranges::any_of(real.as<float>(), [](float x) { return x != std::floor(x); });
}

TensorDesc describe_batch_item(TensorDesc desc) {
  Shape shape = desc.fixed_shape();
  MemoryLayout layout = desc.layout();
  const std::int64_t stride = get_axis_address(layout, 0).stride;
  layout.bytes -= (shape[0] - 1) * std::abs(stride);
  if (stride < 0) layout.offset += (shape[0] - 1) * stride;
  for (auto& dim : layout.dims) dim.extent = dim.axis == 0 ? 1 : dim.extent;
  shape[0] = 1;
  desc.shape = to_extents(shape);
  desc.memory = std::move(layout);
  return desc;
}

Port::Port(std::vector<TensorDesc> native, std::string name, Representation representation, backends::Side side,
           const SessionOptions& options)
    : native_(std::move(native)),
      is_on_device_(representation == Representation::device),
      is_input_(side == backends::kInputs),
      dequantize_(options.dequantize),
      normalized_(options.normalized),
      channels_last_(options.channels_last) {
  for (const TensorDesc& desc : native_) caller_descs_.push_back(describe_for_caller(desc));
  node_.desc = merge_shapes(caller_descs_);
  rename(node_.desc, std::move(name), node_.desc.name_origin);
  const bool is_tensor = node_.desc.kind == TensorKind::tensor || node_.desc.kind == TensorKind::string;
  node_.type = is_tensor ? fmt::format("tensor({})", onnx_type_name(node_.desc.dtype)) : get_type_name(node_.desc);
}

TensorDesc Port::describe_for_caller(const TensorDesc& native) const {
  if (!is_on_device_) return native;
  TensorDesc desc = native;
  if (dequantize_ && (native.quantization || is_float(native.dtype))) {
    desc.dtype = native.as_real().dtype;
    desc.quantization.reset();
  }
  desc.memory = make_dense_layout(native.fixed_shape(), size_of(desc.dtype));
  if (dequantize_ && native.source_dtype == DType::boolean) desc.dtype = DType::boolean;
  // Where the compiled model records a tensor's index in the source, the source's type and rank are shown too.
  const Shape source_shape = native.details.source.shape.value_or(native.fixed_shape());
  if (dequantize_ && native.details.source.index) {
    const DType declared = native.source_dtype.value_or(desc.dtype);
    if (is_convertible(declared) && !(native.quantization && is_integer(declared))) desc.dtype = declared;
    if (drop_unit_extents(source_shape) == drop_unit_extents(native.fixed_shape()))
      desc = reshape_unit_axes(desc, source_shape);
  }
  if (channels_last_ && is_input_ && desc.axes == "NCHW") {
    const Shape shape = desc.fixed_shape();
    desc = convert::reorder_axes_like(desc,
                                      TensorDesc::dense({shape[0], shape[2], shape[3], shape[1]}, desc.dtype, "NHWC"));
  }
  desc.memory = make_dense_layout(desc.fixed_shape(), size_of(desc.dtype));
  // Pre-processing for this descriptor must not apply what the session applies.
  if (desc.normalization && desc.normalization->applied_by == AppliedBy::runtime && dequantize_ && !normalized_) {
    desc.normalization->applied_by = AppliedBy::graph;
    if (desc.image && desc.image->runtime_swaps_channels)
      desc.image->channels = stated(ChannelOrder::rgb, Origin::file);
  }
  return desc;
}

void Port::set_host_desc(const TensorDesc& desc) {
  desc.validate();
  const auto matches = [&](const TensorDesc& candidate) {
    return allows_shape(candidate, get_shape_along(desc, candidate.axes)) && is_convertible(candidate.dtype) &&
           is_convertible(desc.dtype) && desc.memory;
  };
  if (std::ranges::none_of(caller_descs_, matches)) {
    fail("{} {} does not describe {} {}; give it the same logical shape, or the same axis letters", describe(desc),
         desc.axes, describe(node_.desc), node_.desc.axes);
  }
  const std::scoped_lock lock(mutex_);
  host_desc_ = desc;
  host_desc_->name = node_.desc.name;
  has_host_desc_ = true;
  conversions_.clear();
}

bool Port::is_nhwc_pixels(const Value& value, const TensorDesc& native) const {
  if (!is_on_device_ || !is_input_ || value.dtype != DType::uint8 || !is_image_shaped(native) ||
      native.axes.size() != 4)
    return false;
  if (node_.desc.dtype == DType::uint8 && allows_shape(node_.desc, value.shape)) return false;
  const Shape shape = native.fixed_shape();
  const auto extent = [&](char letter) { return shape[native.axes.find(letter)]; };
  return value.shape == Shape{extent('N'), extent('H'), extent('W'), extent('C')};
}

bool Port::accepts(const Value& value, std::size_t shape_set) const {
  const TensorDesc& caller_desc = caller_descs_[shape_set];
  if (has_host_desc_) {
    const std::scoped_lock lock(mutex_);
    return native_.size() == 1 ||
           allows_shape(caller_desc, get_shape_along(host_desc_.value_or(caller_desc), caller_desc.axes));
  }
  if (caller_desc.kind != TensorKind::tensor && caller_desc.kind != TensorKind::string)
    return caller_desc.kind == TensorKind::optional || value.kind == caller_desc.kind;
  // A device that works in float16 also takes that as it is.
  const bool has_valid_type = value.dtype == caller_desc.dtype ||
                              (is_on_device_ && is_float(value.dtype) && value.dtype == native_[shape_set].dtype);
  return (has_valid_type && allows_shape(caller_desc, value.shape)) || is_nhwc_pixels(value, native_[shape_set]);
}

void Port::check_value(const Value& value, std::size_t shape_set) const {
  if (!accepts(value, shape_set)) throw_type_mismatch(value);
}

void Port::throw_type_mismatch(const Value& value) const {
  const TensorDesc& expected = node_.desc;
  const bool takes_pixels = is_on_device_ && is_input_ && is_image_shaped(native_[0]);
  const std::string given = value.kind == TensorKind::tensor || value.kind == TensorKind::string
                                ? fmt::format("{} {}", to_string(value.dtype), to_string(value.shape))
                                : fmt::format("a {}", to_string(value.kind));
  std::string remedy = value.dtype == expected.dtype ? "reshape or transpose it"
                                                     : fmt::format("convert it to {}", to_string(expected.dtype));
  if (caller_descs_.size() > 1) {
    remedy = "the allowed shapes are";
    for (const auto& caller_desc : caller_descs_) remedy += " " + to_string(caller_desc.shape);
  }
  fail("{} '{}' must be {} {}{}, but {} was given; {}", is_input_ ? "input" : "output", expected.name,
       is_convertible(expected.dtype) ? std::string(to_string(expected.dtype)) : node_.type, to_string(expected.shape),
       takes_pixels ? ", or uint8 pixels with channels last" : "", given, remedy);
}

/// The caller's memory, with the logical shape and axes of `native`.
TensorDesc Port::describe_host_memory(const Value& value, const TensorDesc& native) const {
  TensorDesc host = host_desc_.value_or(value.desc());
  const TensorDesc caller_desc = describe_for_caller(native);
  if (!host_desc_) {
    host.name = node_.desc.name;
    host.axes = is_nhwc_pixels(value, native) ? "NHWC" : caller_desc.axes;
    if (value.dtype == caller_desc.dtype && !is_nhwc_pixels(value, native))
      host.quantization = caller_desc.quantization;
  } else {
    // An array of the described shape says for itself where its elements are; anything else is raw memory.
    const bool is_logical = value.dtype == host.dtype && value.shape == host.fixed_shape();
    const bool is_raw = value.strides.empty() && (value.dtype == host.dtype || value.dtype == DType::uint8);
    if (!is_logical && !is_raw) {
      fail(
          "{} was given as {}{} {}; pass an array of its host descriptor's type and shape, or that descriptor's memory",
          describe(host), value.strides.empty() ? "" : "a view of ", to_string(value.dtype), to_string(value.shape));
    }
    if (is_logical && (!is_raw || stored_shape(host) != value.shape)) host.memory = value.desc().memory;
    if (host.axes.empty()) host.axes = caller_desc.axes;
  }
  if (host.axes.size() == native.axes.size() && host.fixed_shape().size() == native.fixed_shape().size())
    return convert::reorder_axes_like(host, native);
  return reshape_unit_axes(host, native.fixed_shape());
}

InputValues Port::classify_values(const Value& value, const TensorDesc& host, const TensorDesc& native) const {
  if (!is_on_device_ || host.quantization) return InputValues::stored;
  const bool are_pixels = host_desc_ ? host.dtype == DType::uint8 && native.image && native.dtype != DType::uint8
                                     : is_nhwc_pixels(value, native);
  if (are_pixels) return InputValues::pixels;
  return normalized_ ? InputValues::real : InputValues::vendor_default;
}

Port::CachedConversion Port::plan_conversion(const Value& value, const TensorDesc& native,
                                             std::size_t part_count) const {
  TensorDesc host = describe_host_memory(value, native);
  TensorDesc device = native;
  InputConversion conversion;
  if (is_input_) {
    const InputValues values = classify_values(value, host, native);
    // Pixels make it an image input, whose normalization must be known.
    if (values == InputValues::pixels && !device.image) device.image.emplace();
    conversion = resolve_input_conversion(device, values);
  }
  device.normalization = conversion.normalization;
  if (conversion.reverses_channels) reverse_axis(host.memory.value(), native.find_axis('C').value_or(0));

  std::int64_t part_stride = 0;
  if (part_count > 1) {
    part_stride = get_axis_address(host.layout(), 0).stride;
    host = describe_batch_item(std::move(host));
    device = describe_batch_item(std::move(device));
  }
  const ConvertOptions options{.normalize = conversion.normalization && !conversion.normalization->is_identity(),
                               .keep_gaps = !is_input_ && (!value.strides.empty() || part_count > 1)};
  return {.value_layout = ValueLayout::of(value),
          .native_shape = native.fixed_shape(),
          .part_count = part_count,
          .converter = is_input_ ? Converter(host, device, options) : Converter(device, host, options),
          .part_stride = part_stride,
          .expects_pixels = conversion.expects_pixels};
}

std::shared_ptr<const Port::CachedConversion> Port::get_conversion(const Value& value, const TensorDesc& native,
                                                                   std::size_t part_count) {
  const std::scoped_lock lock(mutex_);
  for (const auto& cached : conversions_) {
    if (cached->value_layout.matches(value) && cached->part_count == part_count && native.shape &&
        std::ranges::equal(*native.shape, cached->native_shape, {}, &Extent::value))
      return cached;
  }
  constexpr std::size_t kCacheCapacity = 16;
  if (conversions_.size() == kCacheCapacity) conversions_.erase(conversions_.begin());
  return conversions_.emplace_back(
      std::make_shared<const CachedConversion>(plan_conversion(value, native, part_count)));
}

bool Port::transfer_value(const Value& value, const TensorDesc& native, const backends::Parts& parts) {
  const auto conversion = get_conversion(value, native, parts.size());
  const Converter& converter = conversion->converter;
  const std::span<std::byte> host = value.bytes();
  const auto device_bytes = (is_input_ ? converter.destination() : converter.source()).layout().bytes;
  const std::int64_t other_parts_bytes = (std::ssize(parts) - 1) * std::abs(conversion->part_stride);
  if (std::ssize(host) < other_parts_bytes) throw_type_mismatch(value);
  const std::int64_t first_offset = conversion->part_stride < 0 ? other_parts_bytes : 0;
  for (std::int64_t part = 0; part < std::ssize(parts); ++part) {
    const auto item = host.subspan(first_offset + (part * conversion->part_stride), host.size() - other_parts_bytes);
    if (is_input_) {
      converter(item, parts[part].first(device_bytes));
    } else {
      converter(parts[part].first(device_bytes), item);
    }
  }
  return conversion->expects_pixels;
}

void Port::write(const Value& value, const backends::Parts& parts, std::size_t shape_set, const WarningHandler& warn) {
  const bool expects_pixels = transfer_value(value, native_[shape_set], parts);
  if (!expects_pixels || was_range_checked_.exchange(true) || has_host_desc_ || !looks_normalized(value)) return;
  warn(fmt::format(
      "input '{}' looks normalized already, but the model takes pixels from 0 to 255 and would see a nearly constant "
      "image; pass pixels, or if its normalization is built in, open it with normalized=True",
      node_.desc.name));
}

Value Port::allocate_value(const TensorDesc& caller_desc) const {
  const std::scoped_lock lock(mutex_);
  if (!host_desc_) {
    return Value::allocate(caller_desc.dtype, caller_desc.fixed_shape());
  }
  const auto shape = stored_shape(*host_desc_);
  const Value value =
      shape ? Value::allocate(host_desc_->dtype, *shape) : Value::allocate(DType::uint8, {host_desc_->layout().bytes});
  std::ranges::fill(value.bytes(), std::byte{0});
  return value;
}

void Port::read(const backends::Parts& parts, std::size_t shape_set, Value& value) {
  if (value.data == nullptr) value = allocate_value(caller_descs_[shape_set]);
  check_value(value, shape_set);
  transfer_value(value, native_[shape_set], parts);
}

bool Port::can_borrow(const Value& value) const {
  const auto alignment = static_cast<std::uintptr_t>(std::max<std::int64_t>(size_of(value.dtype), 1));
  return !has_host_desc_ && value.strides.empty() &&
         (reinterpret_cast<std::uintptr_t>(value.data) & (alignment - 1)) == 0;
}

Value Port::convert_to_array(const Value& value) {
  std::unique_lock lock(mutex_);
  const Shape shape = host_desc_ ? get_shape_along(*host_desc_, native_[0].axes) : value.shape;
  lock.unlock();
  Value dense = Value::allocate(native_[0].dtype, shape);
  transfer_value(value, native_[0].bound_to(shape), {dense.bytes()});
  return dense;
}

void Port::convert_from_array(Value result, Value& value) {
  if (!has_host_desc_ && value.data == nullptr) {
    value = std::move(result);
    return;
  }
  TensorDesc native = native_[0];
  native.shape.reset();
  native.memory.reset();
  native = native.bound_to(result.shape);
  if (value.data == nullptr) value = allocate_value(native);
  transfer_value(value, native, {result.bytes()});
}

}  // namespace npuio::session
