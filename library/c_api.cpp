#include <mutex>
#include <numeric>

#include "npuio/npuio.h"
#include "npuio/npuio.hpp"
#include "tensor/describe.hpp"
#include "tensor/fail.hpp"
#include "tensor/limits.hpp"

using namespace npuio;  // NOLINT(google-build-using-namespace)

// NOLINTBEGIN(readability-identifier-naming)
struct npuio_model {
  Model model;
  mutable std::mutex mutex;
  mutable std::string json;  ///< created on first use
};
struct npuio_converter {
  Converter convert;
};
struct npuio_session {
  InferenceSession session;
};
// NOLINTEND(readability-identifier-naming)

namespace {

thread_local std::string last_error;

/// Turns an exception into NULL or -1.
template <class Work>
auto translate_errors(const Work& work) noexcept -> decltype(work()) {  // NOLINT(bugprone-exception-escape)
  try {
    return work();
  } catch (const std::exception& error) {
    last_error = error.what();
  }
  if constexpr (std::is_pointer_v<decltype(work())>) {
    return nullptr;
  } else {
    return -1;
  }
}

template <class T>
T* require_non_null(T* pointer) {
  if (pointer == nullptr) fail("an argument is NULL; check the result of the call that made it");
  return pointer;
}

template <class List>
const auto& get_item(const List& list, int index) {
  if (index < 0 || index >= std::ssize(list)) fail("the index {} is outside a list of {}", index, list.size());
  return list[index];
}

const TensorDesc& from_handle(const npuio_desc* desc) {
  return *reinterpret_cast<const TensorDesc*>(require_non_null(desc));
}
const npuio_desc* to_borrowed_handle(const TensorDesc& desc) { return reinterpret_cast<const npuio_desc*>(&desc); }
npuio_desc* to_owned_handle(TensorDesc desc) { return reinterpret_cast<npuio_desc*>(new TensorDesc(std::move(desc))); }
std::string_view to_string_view(const char* text) { return text == nullptr ? "" : text; }

Shape make_shape(const std::int64_t* extents, int rank) {
  limits::kRank.check(rank);
  return rank == 0 ? Shape{} : Shape(require_non_null(extents), extents + rank);
}

const std::vector<TensorDesc>& get_tensors(const Interface& interface, npuio_side side) {
  return side == NPUIO_INPUT ? interface.inputs : interface.outputs;
}

const std::vector<NodeArg>& get_nodes(const npuio_session* handle, npuio_side side) {
  return side == NPUIO_INPUT ? require_non_null(handle)->session.get_inputs()
                             : require_non_null(handle)->session.get_outputs();
}

std::vector<Value> make_value_views(const std::vector<NodeArg>& nodes, const void* const* buffers,
                                    const std::size_t* sizes) {
  std::vector<Value> values;
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    const TensorDesc& desc = nodes[index].desc;
    const std::span bytes(static_cast<const std::byte*>(require_non_null(require_non_null(buffers)[index])),
                          require_non_null(sizes)[index]);
    values.push_back(with_error_context(desc.name, [&] { return Value::view(desc.dtype, desc.fixed_shape(), bytes); }));
  }
  return values;
}

}  // namespace

const char* npuio_version() {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): a literal
  return version().data();
}
const char* npuio_last_error() { return last_error.c_str(); }

npuio_model* npuio_load(const char* path) {
  return translate_errors([&] { return new npuio_model{load(require_non_null(path))}; });
}

npuio_model* npuio_load_bytes(const void* data, size_t bytes) {
  return translate_errors(
      [&] { return new npuio_model{load(std::span(static_cast<const std::byte*>(require_non_null(data)), bytes))}; });
}

void npuio_model_free(npuio_model* model) { delete model; }

const char* npuio_model_json(const npuio_model* model) {
  return translate_errors([&] {
    const std::scoped_lock lock(require_non_null(model)->mutex);
    if (model->json.empty()) model->json = to_json(model->model);
    return model->json.c_str();
  });
}

int npuio_model_count(const npuio_model* model, npuio_side side) {
  return translate_errors([&] { return static_cast<int>(get_tensors(require_non_null(model)->model, side).size()); });
}

const npuio_desc* npuio_model_desc(const npuio_model* model, npuio_side side, int index) {
  return translate_errors(
      [&] { return to_borrowed_handle(get_item(get_tensors(require_non_null(model)->model, side), index)); });
}

npuio_desc* npuio_desc_dense(const int64_t* shape, int rank, const char* dtype, const char* axes, const char* layout) {
  return translate_errors([&] {
    return to_owned_handle(TensorDesc::dense(make_shape(shape, rank), parse_dtype(require_non_null(dtype)),
                                             to_string_view(axes), to_string_view(layout)));
  });
}

npuio_desc* npuio_desc_strided(const int64_t* shape, int rank, const char* dtype, const char* axes,
                               const int64_t* strides) {
  return translate_errors([&] {
    return to_owned_handle(TensorDesc::strided(make_shape(shape, rank), parse_dtype(require_non_null(dtype)),
                                               make_shape(strides, rank), to_string_view(axes)));
  });
}

npuio_desc* npuio_desc_real(const npuio_desc* desc) {
  return translate_errors([&] { return to_owned_handle(from_handle(desc).as_real()); });
}

void npuio_desc_free(npuio_desc* desc) { delete reinterpret_cast<TensorDesc*>(desc); }

int npuio_desc_set_quantization(npuio_desc* desc, float scale, int64_t zero_point) {
  return translate_errors([&] {
    TensorDesc changed = from_handle(desc);
    changed.quantization = Quantization::per_tensor(scale, zero_point);
    changed.validate();
    *reinterpret_cast<TensorDesc*>(desc) = std::move(changed);
    return 0;
  });
}

int npuio_desc_quantization(const npuio_desc* desc, float* scale, int64_t* zero_point) {
  return translate_errors([&] {
    const Quantization quantization = from_handle(desc).quantization.value_or(Quantization::per_tensor(1));
    if (quantization.axis)
      fail("{} has a scale for each channel; read them from the model's JSON", describe(from_handle(desc)));
    *require_non_null(scale) = quantization.scale[0];
    *require_non_null(zero_point) = quantization.zero_point[0];
    return 0;
  });
}

const char* npuio_desc_name(const npuio_desc* desc) {
  return translate_errors([&] { return from_handle(desc).name.c_str(); });
}

const char* npuio_desc_dtype(const npuio_desc* desc) {
  return translate_errors([&] {
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): enumerator names end with a NUL
    return to_string(from_handle(desc).dtype).data();
  });
}

int npuio_desc_rank(const npuio_desc* desc) {
  return translate_errors([&] {
    const auto& shape = from_handle(desc).shape;
    if (!shape) fail("the rank of {} is unknown", describe(from_handle(desc)));
    return static_cast<int>(shape->size());
  });
}

int64_t npuio_desc_extent(const npuio_desc* desc, int axis) {
  return translate_errors([&] {
    const Extent extent = get_item(from_handle(desc).shape.value_or(std::vector<Extent>{}), axis);
    if (!extent.is_fixed()) fail("axis {} of {} is dynamic", axis, describe(from_handle(desc)));
    return extent.value;
  });
}

int64_t npuio_desc_bytes(const npuio_desc* desc) {
  return translate_errors([&] { return from_handle(desc).layout().bytes; });
}

npuio_converter* npuio_converter_create(const npuio_desc* source, const npuio_desc* destination) {
  return translate_errors(
      [&] { return new npuio_converter{Converter(from_handle(source), from_handle(destination))}; });
}

void npuio_converter_free(npuio_converter* converter) { delete converter; }

int npuio_convert(const npuio_converter* converter, const void* source, size_t source_bytes, void* destination,
                  size_t destination_bytes) {
  return translate_errors([&] {
    require_non_null(converter)->convert({static_cast<const std::byte*>(require_non_null(source)), source_bytes},
                                         {static_cast<std::byte*>(require_non_null(destination)), destination_bytes});
    return 0;
  });
}

npuio_session* npuio_session_open(const char* path, const char* twin) {
  return translate_errors([&] {
    SessionOptions options;
    if (twin != nullptr) options.twin = twin;
    return new npuio_session{InferenceSession(require_non_null(path), options)};
  });
}

void npuio_session_free(npuio_session* session) { delete session; }

int npuio_session_count(const npuio_session* session, npuio_side side) {
  return translate_errors([&] { return static_cast<int>(get_nodes(session, side).size()); });
}

const npuio_desc* npuio_session_desc(const npuio_session* session, npuio_side side, int index) {
  return translate_errors([&] { return to_borrowed_handle(get_item(get_nodes(session, side), index).desc); });
}

int npuio_session_run(const npuio_session* session, const void* const* inputs, const size_t* input_bytes,
                      void* const* outputs, const size_t* output_bytes) {
  return translate_errors([&] {
    std::vector<Value> results = make_value_views(get_nodes(session, NPUIO_OUTPUT), outputs, output_bytes);
    std::vector<std::size_t> output_indices(results.size());
    std::iota(output_indices.begin(), output_indices.end(), 0);
    session->session.run(make_value_views(get_nodes(session, NPUIO_INPUT), inputs, input_bytes), output_indices,
                         results);
    return 0;
  });
}

const npuio_desc* npuio_session_buffer_desc(const npuio_session* session, npuio_side side, int index) {
  return translate_errors([&] {
    return to_borrowed_handle(get_item(get_tensors(require_non_null(session)->session.native(), side), index));
  });
}

void* npuio_session_buffer(const npuio_session* session, npuio_side side, int index, int batch_item) {
  return translate_errors([&]() -> void* {
    const InferenceSession& inference_session = require_non_null(session)->session;
    return get_item(side == NPUIO_INPUT ? inference_session.input_buffers() : inference_session.output_buffers(), index)
        .data(batch_item)
        .data();
  });
}

int npuio_session_run_buffers(const npuio_session* session) {
  return translate_errors([&] {
    require_non_null(session)->session.run_buffers();
    return 0;
  });
}
