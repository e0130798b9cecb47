#include "app/inputs.hpp"

#include <algorithm>

#include "app/npy.hpp"
#include "image/frame.hpp"
#include "session/port.hpp"
#include "tensor/describe.hpp"
#include "tensor/fail.hpp"
#include "tensor/numeric.hpp"
#include "tensor/text.hpp"

namespace npuio::app {

namespace fs = std::filesystem;

Input load_input(const InputData& data) {
  if (const auto* frame = std::get_if<Frame>(&data)) return {"the frame", std::nullopt, *frame, {}};
  if (const auto* array = std::get_if<Value>(&data)) return {"the array", std::nullopt, std::nullopt, *array};
  Input input{std::get<fs::path>(data).string()};
  with_error_context(input.name, [&] {
    const Source file = Source::open(input.name);
    if (is_npy(file)) {
      input.array = read_npy(file);
    } else if (is_image_file(file)) {
      input.frame = input.image.emplace(read_image(file)).frame();
    } else {
      fail("this is not a PNG, JPEG or .npy file; convert it to one");
    }
  });
  return input;
}

std::vector<fs::path> expand_directories(std::span<const fs::path> paths) {
  std::vector<fs::path> files;
  for (const fs::path& path : paths) {
    std::error_code error;
    if (!fs::is_directory(path, error)) {
      files.push_back(path);
      continue;
    }
    const auto first = std::ssize(files);
    for (const auto& entry : fs::directory_iterator(path, error)) {
      const std::string extension = to_lowercase(entry.path().extension().string());
      const bool is_hidden = entry.path().filename().string().starts_with('.');
      if (!is_hidden && (extension == ".png" || extension == ".jpg" || extension == ".jpeg" || extension == ".npy"))
        files.push_back(entry.path());
    }
    if (std::ssize(files) == first) fail("{}: no PNG, JPEG or .npy file can be read in this directory", path.string());
    std::sort(files.begin() + first, files.end());
  }
  return files;
}

std::size_t count_input_sets(std::span<const TensorDesc> inputs, std::size_t items) {
  if (inputs.empty() || items == 0 || items % inputs.size() != 0) {
    fail("the model has the inputs {}, and {} were given; give one for each, in that order",
         format_quoted_list(get_names(inputs)), items);
  }
  return items / inputs.size();
}

std::optional<Frame> get_frame(const Input& input, const TensorDesc& desc) {
  const Value& array = input.array;
  const bool could_be_pixels = array.dtype == DType::uint8 && array.shape.size() == 3 && array.strides.empty() &&
                               is_image_shaped(desc) && !allows_shape(desc, array.shape);
  if (input.frame || !could_be_pixels || (array.shape[2] != 1 && array.shape[2] != 3 && array.shape[2] != 4))
    return input.frame;
  const PixelFormat format = image::get_default_format(array.shape[2]);
  return Frame{format, {numeric_cast<int>(array.shape[0]), numeric_cast<int>(array.shape[1])}, {Plane{array.bytes()}}};
}

Value convert_dtype(const Value& array, DType dtype) {
  if (array.dtype == dtype || !is_convertible(dtype) || (is_float(array.dtype) && !is_float(dtype))) return array;
  Value converted = Value::allocate(dtype, array.shape);
  Converter(array.desc(), converted.desc())(array.bytes(), converted.bytes());
  return converted;
}

std::pair<Value, TensorDesc> Packer::operator()(const Input& input) {
  return with_error_context(input.name, [&]() -> std::pair<Value, TensorDesc> {
    if (const auto frame = get_frame(input, desc_)) {
      const Preprocessor& pre = pre_ ? *pre_ : pre_.emplace(desc_);
      const Value bytes = Value::allocate(DType::uint8, {pre.desc().layout().bytes});
      pre(*frame, bytes.bytes());
      return {bytes, pre.desc()};
    }
    const TensorDesc desc = desc_.memory ? desc_ : desc_.bound_to(input.array.shape);
    const Value bytes = Value::allocate(DType::uint8, {desc.layout().bytes});
    SessionOptions options = options_;
    // An array of the stored integer type, in the logical shape, holds stored values; uint8 with channels last, pixels.
    options.dequantize = input.array.dtype != desc.dtype || !desc.quantization ||
                         (desc.dtype == DType::uint8 && desc.image && desc.normalization && desc.axes.ends_with('C'));
    session::Port port({desc}, desc.name, session::Representation::device, backends::kInputs, options);
    const Value array =
        port.accepts(input.array, 0) ? input.array : convert_dtype(input.array, port.get_node().desc.dtype);
    port.check_value(array, 0);
    port.write(array, {bytes.bytes()}, 0, options_.on_warning);
    return {bytes, desc};
  });
}

}  // namespace npuio::app
