// ONNX Runtime's C API cannot create an empty sequence, so a model of one SequenceEmpty node computes it.
#include "backends/onnxruntime/api.hpp"
#include "formats/common/reader.hpp"
#include "tensor/describe.hpp"
#include "tensor/fail.hpp"

namespace npuio::backends::ort {
namespace {

// Protobuf fields. Every number and length here is below 128, and so takes one byte.
std::string encode_number(int field, std::int64_t value) {
  return {static_cast<char>(field * 8), static_cast<char>(value)};
}
std::string encode_bytes(int field, const std::string& bytes) {
  return std::string{static_cast<char>((field * 8) + 2), static_cast<char>(bytes.size())} + bytes;
}

/// The field numbers are those of onnx.proto.
std::string encode_model(std::int64_t element_code) {
  constexpr int kIrVersion = 6;
  constexpr int kOpset = 11;
  const std::string attribute = encode_bytes(1, "dtype") + encode_number(3, element_code) +
                                "\xa0\x01\x02";  // field 20, the attribute's type, is INT
  const std::string node = encode_bytes(2, "y") + encode_bytes(4, "SequenceEmpty") + encode_bytes(5, attribute);
  const std::string tensor_type = encode_bytes(1, encode_number(1, element_code));
  const std::string output = encode_bytes(1, "y") + encode_bytes(2, encode_bytes(4, encode_bytes(1, tensor_type)));
  const std::string graph = encode_bytes(1, node) + encode_bytes(2, "empty") + encode_bytes(12, output);
  return encode_number(1, kIrVersion) + encode_bytes(7, graph) + encode_bytes(8, encode_number(2, kOpset));
}

std::int64_t find_element_code(const TensorDesc& input) {
  for (std::int64_t code = 1; dtype_from_onnx(code) != DType::unknown; ++code) {
    const std::string spelling = fmt::format("seq(tensor({}))", onnx_type_name(dtype_from_onnx(code)));
    if (input.details.type_name.find(spelling) != std::string::npos) return code;
  }
  fail("input '{}' is {}; only a sequence of tensors can be empty", input.name, get_type_name(input));
}

}  // namespace

Owned<OrtValue> Api::create_empty_sequence(const TensorDesc& input) const {
  const std::string model = encode_model(find_element_code(input));
  OrtSessionOptions* options = nullptr;
  check(table_->CreateSessionOptions(&options));
  const Owned<OrtSessionOptions> owned_options(options, table_->ReleaseSessionOptions);
  check(table_->SetIntraOpNumThreads(options, 1));
  OrtSession* session = nullptr;
  check(table_->CreateSessionFromArray(environment, model.data(), model.size(), options, &session));
  const Owned<OrtSession> owned_session(session, table_->ReleaseSession);
  const char* output_name = "y";
  OrtValue* sequence = nullptr;
  check(table_->Run(session, nullptr, nullptr, nullptr, 0, &output_name, 1, &sequence));
  return {sequence, table_->ReleaseValue};
}

}  // namespace npuio::backends::ort
