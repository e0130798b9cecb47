/* Runs a one-input image model on a red image, and prints the largest value of its first output.
 *   cc run.c $(pkg-config --cflags --libs npuio) -o run && ./run MODEL [TWIN] */
#include <npuio/npuio.h>
#include <stdio.h>
#include <stdlib.h>

static void exit_on_failure(int succeeded) {
  if (succeeded) return;
  fprintf(stderr, "%s\n", npuio_last_error());
  exit(2); /* NOLINT(concurrency-mt-unsafe) */
}

int main(int argc, char** argv) {
  npuio_session* session = npuio_session_open(argv[1], argc > 2 ? argv[2] : NULL);
  exit_on_failure(session != NULL);
  const npuio_desc* input = npuio_session_desc(session, NPUIO_INPUT, 0);
  const npuio_desc* output = npuio_session_desc(session, NPUIO_OUTPUT, 0);
  exit_on_failure(npuio_desc_bytes(input) > 0 && npuio_desc_bytes(output) > 0);
  const size_t input_bytes = npuio_desc_bytes(input);
  const size_t output_bytes = npuio_desc_bytes(output);

  /* The application's image has channels last; the converter gives the model its own order and type. */
  const int64_t shape[] = {1, npuio_desc_extent(input, 2), npuio_desc_extent(input, 3), 3};
  npuio_desc* image = npuio_desc_dense(shape, 4, "uint8", "NHWC", NULL);
  npuio_converter* converter = npuio_converter_create(image, input);
  exit_on_failure(converter != NULL);
  const size_t image_bytes = npuio_desc_bytes(image);
  unsigned char* pixels = calloc(image_bytes, 1);
  void* tensor = malloc(input_bytes);
  float* result = malloc(output_bytes);
  for (size_t index = 0; index < image_bytes; index += 3) pixels[index] = 255;
  exit_on_failure(npuio_convert(converter, pixels, image_bytes, tensor, input_bytes) == 0);
  exit_on_failure(npuio_session_run(session, (const void*[]){tensor}, &input_bytes, (void*[]){result}, &output_bytes) ==
                  0);

  float largest = result[0];
  for (size_t index = 0; index < output_bytes / sizeof *result; ++index)
    largest = result[index] > largest ? result[index] : largest;
  printf("%s: %.2f\n", npuio_desc_name(output), largest);

  free(result);
  free(tensor);
  free(pixels);
  npuio_converter_free(converter);
  npuio_desc_free(image);
  npuio_session_free(session);
  return 0;
}
