/* npuio's C interface: describe, convert and run.
 *
 * A call that fails returns NULL or a negative number, and npuio_last_error() then returns the cause.
 * Descriptors and strings that a handle returns live as long as that handle. Freeing NULL does nothing. */
#ifndef NPUIO_NPUIO_H
#define NPUIO_NPUIO_H

/* NOLINTBEGIN(modernize-*) */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct npuio_model npuio_model;
typedef struct npuio_desc npuio_desc;
typedef struct npuio_converter npuio_converter;
typedef struct npuio_session npuio_session;

typedef enum npuio_side { NPUIO_INPUT, NPUIO_OUTPUT } npuio_side;

const char* npuio_version(void);
/* The latest failure on this thread. */
const char* npuio_last_error(void);

npuio_model* npuio_load(const char* path);
npuio_model* npuio_load_bytes(const void* data, size_t bytes);
void npuio_model_free(npuio_model* model);
/* What `npuio inspect --json` prints. */
const char* npuio_model_json(const npuio_model* model);
int npuio_model_count(const npuio_model* model, npuio_side side);
const npuio_desc* npuio_model_desc(const npuio_model* model, npuio_side side, int index);

/* `dtype` is as NumPy spells it. `axes` and `layout`, such as "NCHW" and "NCHW16c", may be NULL. */
npuio_desc* npuio_desc_dense(const int64_t* shape, int rank, const char* dtype, const char* axes, const char* layout);
/* `strides` are in bytes. */
npuio_desc* npuio_desc_strided(const int64_t* shape, int rank, const char* dtype, const char* axes,
                               const int64_t* strides);
/* The dense tensor of real values that `desc` represents. */
npuio_desc* npuio_desc_real(const npuio_desc* desc);
void npuio_desc_free(npuio_desc* desc);
/* real = (stored - zero_point) * scale */
int npuio_desc_set_quantization(npuio_desc* desc, float scale, int64_t zero_point);
/* Gives scale 1 and zero point 0 for an unquantized tensor. It fails where there is a scale for each channel. */
int npuio_desc_quantization(const npuio_desc* desc, float* scale, int64_t* zero_point);
const char* npuio_desc_name(const npuio_desc* desc);
const char* npuio_desc_dtype(const npuio_desc* desc);
/* These three fail where the value is unknown or dynamic. */
int npuio_desc_rank(const npuio_desc* desc);
int64_t npuio_desc_extent(const npuio_desc* desc, int axis);
int64_t npuio_desc_bytes(const npuio_desc* desc);

npuio_converter* npuio_converter_create(const npuio_desc* source, const npuio_desc* destination);
void npuio_converter_free(npuio_converter* converter);
int npuio_convert(const npuio_converter* converter, const void* source, size_t source_bytes, void* destination,
                  size_t destination_bytes);

/* `twin` is NULL, or the source model to run on the CPU instead of the NPU. */
npuio_session* npuio_session_open(const char* path, const char* twin);
void npuio_session_free(npuio_session* session);
int npuio_session_count(const npuio_session* session, npuio_side side);
/* Describes what npuio_session_run() takes or fills. */
const npuio_desc* npuio_session_desc(const npuio_session* session, npuio_side side, int index);
/* One buffer and its size for each input and each output, in order. The shapes must be fixed. */
int npuio_session_run(const npuio_session* session, const void* const* inputs, const size_t* input_bytes,
                      void* const* outputs, const size_t* output_bytes);
/* The session's own buffers, in the device's layout, for running with no copy. */
const npuio_desc* npuio_session_buffer_desc(const npuio_session* session, npuio_side side, int index);
void* npuio_session_buffer(const npuio_session* session, npuio_side side, int index, int batch_item);
int npuio_session_run_buffers(const npuio_session* session);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */
#endif
