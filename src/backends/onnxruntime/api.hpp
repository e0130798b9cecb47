// ONNX Runtime's C API, and its values as npuio's.
#pragma once

#include <onnxruntime_c_api.h>

#include <memory>

#include "backends/library.hpp"
#include "npuio/value.hpp"

namespace npuio::backends::ort {

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

class Api {
 public:
  /// One for each library, for the life of the process: results may outlive their session.
  static const Api& get(const Library& library);
  /// Must come before the library is loaded.
  static void disable_telemetry();

  const OrtApi* operator->() const { return table_; }
  void check(OrtStatus* status) const;

  /// Takes a string that ONNX Runtime allocated.
  [[nodiscard]] std::string take_string(char* text) const;

  /// The result borrows a numeric tensor's memory.
  [[nodiscard]] Owned<OrtValue> wrap(const Value& value) const;
  [[nodiscard]] Value unwrap(Owned<OrtValue> value) const;
  /// For an input that is a sequence of tensors.
  [[nodiscard]] Owned<OrtValue> create_empty_sequence(const TensorDesc& input) const;
  [[nodiscard]] Shape get_shape(const OrtTensorTypeAndShapeInfo* info) const;
  [[nodiscard]] DType get_dtype(const OrtTensorTypeAndShapeInfo* info) const;

  std::string version;
  OrtEnv* environment = nullptr;
  OrtAllocator* allocator = nullptr;

 private:
  explicit Api(const Library& library);
  void write_strings(const Value& value, OrtValue* tensor) const;
  void read_strings(const OrtValue* tensor, Value& result) const;

  const OrtApi* table_ = nullptr;
  std::uint32_t api_version_ = 0;  ///< later calls are not in the table
  OrtMemoryInfo* cpu_memory_ = nullptr;
};

}  // namespace npuio::backends::ort
