// The descriptor: what a tensor is, and where each of its elements is stored.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "npuio/dtype.hpp"
#include "npuio/meaning.hpp"

namespace npuio {

/// Extents that are all known, outermost first.
using Shape = std::vector<std::int64_t>;

/// The length of one axis: a number, a symbol, one of a listed set, or unknown.
struct Extent {
  std::int64_t value = -1;  ///< negative unless fixed
  std::string symbol;
  std::vector<std::int64_t> choices;

  [[nodiscard]] bool is_fixed() const { return value >= 0; }
  bool operator==(const Extent&) const = default;
};

/// One level of a memory layout.
struct MemoryDim {
  int axis = 0;             ///< index into the logical shape
  std::int64_t extent = 0;  ///< for the outer part of a blocked axis, spare blocks count
  std::int64_t stride = 0;  ///< bytes
  bool operator==(const MemoryDim&) const = default;
};

/// Where elements are stored in a buffer. A blocked axis appears twice in `dims`, outer part first.
struct MemoryLayout {
  std::int64_t offset = 0;  ///< bytes from the buffer's start to the first element
  std::int64_t bytes = 0;   ///< size of the buffer, padding included
  /// The caller gave strides and no size, so a buffer may stop after its last element.
  bool open_ended = false;
  std::vector<MemoryDim> dims;
  bool operator==(const MemoryLayout&) const = default;
};

enum class Rounding : std::uint8_t {
  half_even,    ///< ONNX QuantizeLinear; Vitis AI's PY3_ROUND
  half_up,      ///< ties toward +infinity; DPU_ROUND
  half_away,    ///< ties away from zero; STD_ROUND
  toward_zero,  ///< what several vendors' host code does
};

/// real = (stored - zero_point) * scale
struct Quantization {
  std::vector<float> scale;              ///< one value, or one per index of `axis`
  std::vector<std::int64_t> zero_point;  ///< as many as `scale`
  std::optional<int> axis;
  Rounding rounding = Rounding::half_even;

  static Quantization per_tensor(float scale, std::int64_t zero_point = 0, Rounding rounding = Rounding::half_even) {
    return {{scale}, {zero_point}, std::nullopt, rounding};
  }
  bool operator==(const Quantization&) const = default;
};

/// Who applies a normalization when the vendor's own software runs the model. A pre-processor applies it too, unless
/// that is `graph`: something behind this descriptor does.
enum class AppliedBy : std::uint8_t { caller, runtime, graph };

/// real = (pixel - mean) / std for pixels from 0 to 255, with one value for all channels or one for each.
struct Normalization {
  std::vector<float> mean;
  std::vector<float> std;
  AppliedBy applied_by = AppliedBy::caller;
  Origin origin = Origin::user;

  [[nodiscard]] bool is_identity() const;
};

enum class TensorKind : std::uint8_t { tensor, string, sequence, map, optional, other };

/// The vendor's own numbers and words, under the vendor's names, in a fixed order.
using Attribute = std::variant<bool, std::int64_t, double, std::string, std::vector<std::int64_t>, std::vector<double>>;
using Attributes = std::vector<std::pair<std::string, Attribute>>;

/// What a compiled model records about the tensor in the source model that it was made from.
struct SourceTensor {
  std::optional<std::int64_t> index;  ///< among the source's inputs or outputs
  std::optional<Shape> shape;
  std::string axes;                ///< as the compiler spells them; empty if it records none
  bool is_dtype_inferred = false;  ///< TensorDesc::source_dtype follows from the head, and is in no file
};

/// The layer that computes an output, as far as the file names it.
struct ProducerLayer {
  std::string name;
  std::string type;
  std::optional<std::int64_t> output_index;  ///< where the layer has several outputs
  std::string dequantized_tensor;            ///< the NPU's tensor, where the layer only converts that to float
};

/// How the vendor's tools write the tensor to a dump file.
struct DumpLayout {
  bool is_planar = false;                     ///< dense dumps are NCHW even for an NHWC tensor
  std::optional<std::int64_t> shared_offset;  ///< bytes, where all inputs or all outputs share one buffer
  std::int64_t shared_bytes = 0;              ///< the size of that buffer
};

/// Format-neutral facts that only some formats record. Code uses these, and never a key of TensorDesc::vendor.
struct TensorDetails {
  SourceTensor source;
  ProducerLayer layer;
  DumpLayout dump;
  std::optional<std::int64_t> data_id;  ///< the tensor's number inside the compiled network
  std::string type_name;                ///< as ONNX spells it, such as "seq(tensor(float))"
  /// The axis order that the vendor's runtime reports, where TensorDesc::axes may overrule it.
  std::string runtime_axes;
  bool are_runtime_axes_default = false;  ///< the compiler writes that order whatever the axes mean
  bool is_shape_upper_bound = false;      ///< the device reports the actual shape with each result
  bool stores_integers_as_float = false;  ///< the device gives float32 for the source's integer outputs
  /// The vendor's runtime applies no normalization, although the quantized range shows that one is needed.
  bool lacks_runtime_normalization = false;
  /// The grid that a floating-point tensor is rounded to, in a model that is quantized and not yet compiled.
  std::optional<float> simulated_scale;
};

struct TensorDesc {
  std::string name;
  Origin name_origin = Origin::user;
  std::vector<std::string> aliases;  ///< other names that look-ups accept

  TensorKind kind = TensorKind::tensor;
  DType dtype = DType::unknown;              ///< the stored type
  std::optional<DType> source_dtype;         ///< the type that the source model declares, where known
  std::optional<std::vector<Extent>> shape;  ///< nothing if even the rank is unknown
  std::string axes;                          ///< one letter per axis, such as "NCHW"; empty if unknown

  std::optional<MemoryLayout> memory;  ///< nothing until every extent is fixed
  std::optional<Quantization> quantization;
  std::optional<Normalization> normalization;  ///< nothing means unknown, not identity

  std::optional<ImageMeaning> image;     ///< set on a model's image inputs
  std::optional<OutputMeaning> meaning;  ///< set on the outputs that a head reads
  std::string producer;                  ///< type of the operator that makes an output, where known
  Attributes vendor;
  TensorDetails details;

  /// A tensor stored densely. `layout` reorders and blocks the letters of `axes`: "NHWC", "NCHW16c".
  static TensorDesc dense(const Shape& shape, DType dtype, std::string_view axes = {}, std::string_view layout = {});

  /// A tensor with the caller's own strides, in bytes. They may be negative.
  static TensorDesc strided(const Shape& shape, DType dtype, std::span<const std::int64_t> strides,
                            std::string_view axes = {});

  [[nodiscard]] bool has_fixed_shape() const;
  /// Throws unless has_fixed_shape().
  [[nodiscard]] Shape fixed_shape() const;
  /// Throws if there is no memory layout.
  [[nodiscard]] const MemoryLayout& layout() const;
  [[nodiscard]] std::optional<int> find_axis(char letter) const;
  [[nodiscard]] bool answers_to(std::string_view other_name) const;

  /// This tensor with its dynamic extents fixed to `extents`, stored densely.
  [[nodiscard]] TensorDesc bound_to(const Shape& extents) const;
  /// The dense tensor of real values: float32 if this one is quantized or 16-bit floating point.
  [[nodiscard]] TensorDesc as_real() const;

  /// Throws if the fields contradict each other or an element lies outside the buffer.
  void validate() const;
};

/// Such as "NHWC" or "NCHW16c". Empty where the axes have no letters.
std::string layout_name(const TensorDesc& desc);

/// The buffer as a C-ordered array, padding included; nothing if no array has that form.
std::optional<Shape> stored_shape(const TensorDesc& desc);

/// Such as "[batch, 3, ?, 224]".
std::string to_string(const std::optional<std::vector<Extent>>& shape);
std::string to_string(const Shape& shape);
std::string_view to_string(Rounding rounding);
std::string_view to_string(AppliedBy who);
std::string_view to_string(TensorKind kind);
Rounding parse_rounding(std::string_view name);

}  // namespace npuio
