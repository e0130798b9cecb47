#include "backends/onnxruntime/api.hpp"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <map>
#include <mutex>

#include "formats/common/reader.hpp"
#include "tensor/checked.hpp"

namespace npuio::backends::ort {
namespace {

// Release 1.N has API version N. TI's builds are as old as 1.7.
constexpr std::uint32_t kOldestApiVersion = 7;
constexpr std::uint32_t kHasValueApiVersion = 10;
constexpr std::uint32_t kStringBufferApiVersion = 15;

/// Asking for a version that the library lacks would make it print an error.
std::uint32_t choose_api_version(std::string_view release) {
  if (!release.starts_with("1.")) return kStringBufferApiVersion;
  std::uint32_t minor = 0;
  std::from_chars(release.data() + 2, release.data() + release.size(), minor);
  return std::clamp(minor, kOldestApiVersion, kStringBufferApiVersion);
}

/// The C API numbers element types as ONNX does up to 23, and these three differently.
constexpr int kFirstRenumberedCode = 24;
constexpr std::array kRenumberedTypes = {DType::uint2, DType::int2, DType::float8_e8m0fnu};

DType to_dtype(int code) {
  return code < kFirstRenumberedCode ? dtype_from_onnx(code)
                                     : dtype_from_code(kRenumberedTypes, code - kFirstRenumberedCode);
}

ONNXTensorElementDataType to_element_type(DType dtype) {
  const auto* renumbered = std::ranges::find(kRenumberedTypes, dtype);
  return static_cast<ONNXTensorElementDataType>(renumbered == kRenumberedTypes.end()
                                                    ? onnx_code(dtype)
                                                    : kFirstRenumberedCode + (renumbered - kRenumberedTypes.begin()));
}

}  // namespace

void Api::disable_telemetry() {
  // Official builds report to Microsoft unless this is set when they start. A value that the user set stays.
  static const int once = setenv("ORT_DISABLE_TELEMETRY", "1", 0);  // NOLINT(concurrency-mt-unsafe)
  static_cast<void>(once);
}

Api::Api(const Library& library) {
  const OrtApiBase* (*get_base)() = nullptr;
  library.require("OrtGetApiBase", get_base);
  version = get_base()->GetVersionString();
  api_version_ = choose_api_version(version);
  table_ = get_base()->GetApi(api_version_);
  if (table_ == nullptr) fail("{} is older than ONNX Runtime 1.7; install a newer one", library.path());
  // Errors are thrown, so they need not be logged too.
  check(table_->CreateEnv(ORT_LOGGING_LEVEL_FATAL, "npuio", &environment));
  check(table_->DisableTelemetryEvents(environment));
  check(table_->GetAllocatorWithDefaultOptions(&allocator));
  check(table_->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &cpu_memory_));
}

const Api& Api::get(const Library& library) {
  static std::mutex mutex;
  static auto& apis = *new std::map<std::string, Api>;
  const std::scoped_lock lock(mutex);
  const auto found = apis.find(library.path());
  return found != apis.end() ? found->second : apis.emplace(library.path(), Api(library)).first->second;
}

void Api::check(OrtStatus* status) const {
  if (status == nullptr) return;
  const Owned<OrtStatus> owned(status, table_->ReleaseStatus);
  fail("ONNX Runtime: {}", table_->GetErrorMessage(status));
}

std::string Api::take_string(char* text) const {
  std::string copy = text;
  allocator->Free(allocator, text);
  return copy;
}

Shape Api::get_shape(const OrtTensorTypeAndShapeInfo* info) const {
  std::size_t rank = 0;
  check(table_->GetDimensionsCount(info, &rank));
  Shape shape(rank);
  check(table_->GetDimensions(info, shape.data(), rank));
  return shape;
}

DType Api::get_dtype(const OrtTensorTypeAndShapeInfo* info) const {
  ONNXTensorElementDataType type{};
  check(table_->GetTensorElementType(info, &type));
  return to_dtype(type);
}

Owned<OrtValue> Api::wrap(const Value& value) const {  // NOLINT(misc-no-recursion)
  OrtValue* created = nullptr;
  const auto type = to_element_type(value.dtype);
  if (value.kind == TensorKind::sequence || value.kind == TensorKind::map) {
    std::vector<Owned<OrtValue>> items;
    std::vector<const OrtValue*> pointers;
    for (const Value& item : value.items) pointers.push_back(items.emplace_back(wrap(item)).get());
    check(table_->CreateValue(pointers.data(), pointers.size(),
                              value.kind == TensorKind::map ? ONNX_TYPE_MAP : ONNX_TYPE_SEQUENCE, &created));
  } else if (value.dtype == DType::string) {
    check(table_->CreateTensorAsOrtValue(allocator, value.shape.data(), value.shape.size(), type, &created));
  } else {
    static std::byte placeholder{};  // an empty tensor still needs an address
    check(table_->CreateTensorWithDataAsOrtValue(cpu_memory_, value.data == nullptr ? &placeholder : value.data,
                                                 value.bytes().size(), value.shape.data(), value.shape.size(), type,
                                                 &created));
  }
  Owned<OrtValue> owned(created, table_->ReleaseValue);
  if (value.dtype == DType::string) write_strings(value, created);
  return owned;
}

void Api::write_strings(const Value& value, OrtValue* tensor) const {
  std::vector<const char*> pointers;
  for (const std::string& text : value.strings) pointers.push_back(text.c_str());
  check(table_->FillStringTensor(tensor, pointers.data(), pointers.size()));
  // That call stops at the first NUL of each string.
  for (std::size_t index = 0; index < value.strings.size(); ++index) {
    const std::string& text = value.strings[index];
    if (text.find('\0') == std::string::npos) continue;
    if (api_version_ < kStringBufferApiVersion)
      fail("string {} contains NUL, which ONNX Runtime {} cannot be given; install 1.15 or later", index, version);
    char* buffer = nullptr;
    check(table_->GetResizedStringTensorElementBuffer(tensor, index, text.size(), &buffer));
    std::ranges::copy(text, buffer);
  }
}

void Api::read_strings(const OrtValue* tensor, Value& result) const {
  std::size_t bytes = 0;
  check(table_->GetStringTensorDataLength(tensor, &bytes));
  std::string joined(bytes, '\0');
  std::vector<std::size_t> starts(checked_product(result.shape));
  check(table_->GetStringTensorContent(tensor, joined.data(), bytes, starts.data(), starts.size()));
  starts.push_back(bytes);
  for (std::size_t index = 0; index + 1 < starts.size(); ++index)
    result.strings.push_back(joined.substr(starts[index], starts[index + 1] - starts[index]));
  result.kind = TensorKind::string;
}

Value Api::unwrap(Owned<OrtValue> value) const {  // NOLINT(misc-no-recursion)
  Value result{.kind = TensorKind::optional};
  ONNXType type = ONNX_TYPE_UNKNOWN;
  // An optional output may hold no element, and then cannot be read.
  int has_element = value ? 1 : 0;
  if (value && api_version_ >= kHasValueApiVersion) check(table_->HasValue(value.get(), &has_element));
  if (has_element != 0) check(table_->GetValueType(value.get(), &type));
  if (type == ONNX_TYPE_SEQUENCE || type == ONNX_TYPE_MAP) {
    result.kind = type == ONNX_TYPE_MAP ? TensorKind::map : TensorKind::sequence;
    std::size_t count = 0;
    check(table_->GetValueCount(value.get(), &count));
    for (std::size_t index = 0; index < count; ++index) {
      OrtValue* item = nullptr;
      check(table_->GetValue(value.get(), static_cast<int>(index), allocator, &item));
      result.items.push_back(unwrap({item, table_->ReleaseValue}));
    }
  } else if (type == ONNX_TYPE_TENSOR) {
    OrtTensorTypeAndShapeInfo* info = nullptr;
    check(table_->GetTensorTypeAndShape(value.get(), &info));
    const Owned<OrtTensorTypeAndShapeInfo> owned_info(info, table_->ReleaseTensorTypeAndShapeInfo);
    result = {.dtype = get_dtype(info), .shape = get_shape(info)};
    if (result.dtype == DType::string) {
      read_strings(value.get(), result);
    } else {
      check(table_->GetTensorMutableData(value.get(), reinterpret_cast<void**>(&result.data)));
      result.owner = std::move(value);
    }
  }
  return result;
}

}  // namespace npuio::backends::ort
