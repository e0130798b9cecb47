/* A static libarchive's zip reader refers to bzip2, Zstandard and a cryptography library, which on Debian is LGPL.
 * TFLite files use none of them. These definitions take their place and report failure, so none is linked. */
#include <stddef.h>

#pragma GCC visibility push(hidden)

enum { kBzip2ConfigurationError = -9, kCryptoFunctionCount = 16 };
static const size_t kZstdGenericError = (size_t)-1;

#pragma GCC diagnostic ignored "-Wunused-parameter"
int BZ2_bzDecompressInit(void* stream, int verbosity, int small) { return kBzip2ConfigurationError; }
int BZ2_bzDecompress(void* stream) { return kBzip2ConfigurationError; }
int BZ2_bzDecompressEnd(void* stream) { return kBzip2ConfigurationError; }

void* ZSTD_createDStream(void) { return NULL; }
size_t ZSTD_freeDStream(void* stream) { return 0; }
size_t ZSTD_initDStream(void* stream) { return kZstdGenericError; }
size_t ZSTD_decompressStream(void* stream, void* output, void* input) { return kZstdGenericError; }
size_t ZSTD_DStreamOutSize(void) { return 1; }
unsigned ZSTD_isError(size_t status) { return status == kZstdGenericError; }
const char* ZSTD_getErrorName(size_t status) { return "Zstandard is not supported"; }

/* Tables of functions that libarchive calls only once it has a passphrase. npuio never gives it one. */
void (*const __archive_cryptor[kCryptoFunctionCount])(void) = {NULL};
void (*const __archive_hmac[kCryptoFunctionCount])(void) = {NULL};

#pragma GCC visibility pop
