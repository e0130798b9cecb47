# Every third-party library whose code reaches a binary. This list drives both the search and the licence notices.
#
#   HEADER, SUFFIXES   a header that identifies the library, and subdirectories of include/ that may hold it
#   VERSION_PATTERN    a regular expression that matches a line of HEADER only in a supported version
#   LIBRARIES          what to link; none for a header-only library
#   CONDA, DEBIAN      the packages that hold the library and its licence
#   ACKNOWLEDGEMENT    a sentence that the licence requires in addition to its text

# With one instruction set, chosen at compile time, Highway and fmt need only headers. That keeps cross builds simple.
if(NPUIO_RUNTIME_DISPATCH)
  set(hwy_binaries hwy)
  set(fmt_binaries fmt)
endif()
npuio_declare_library(hwy "Highway" HEADER hwy/base.h VERSION_PATTERN "define HWY_MINOR ([4-9]|[1-9][0-9])"
                      LIBRARIES ${hwy_binaries} CONDA libhwy DEBIAN libhwy-dev)
npuio_declare_library(fmt "fmt" HEADER fmt/base.h LIBRARIES ${fmt_binaries} CONDA fmt DEBIAN libfmt-dev)
npuio_declare_library(utf8 "UTF8-CPP" HEADER utf8.h SUFFIXES utf8cpp CONDA utfcpp DEBIAN libutfcpp-dev)
npuio_declare_library(magic_enum "magic_enum" HEADER magic_enum/magic_enum.hpp CONDA magic_enum DEBIAN libmagicenum-dev)
if(NPUIO_KERNELS_ONLY)
  return()
endif()

npuio_declare_library(flatbuffers "FlatBuffers" HEADER flatbuffers/verifier.h CONDA flatbuffers DEBIAN libflatbuffers-dev)
npuio_declare_library(json "nlohmann/json" HEADER nlohmann/json.hpp CONDA nlohmann_json DEBIAN nlohmann-json3-dev)
npuio_declare_library(yaml "yaml-cpp" HEADER yaml-cpp/parser.h LIBRARIES yaml-cpp
                      CONDA yaml-cpp-static yaml-cpp DEBIAN libyaml-cpp-dev)
if(NPUIO_CLI)
  npuio_declare_library(cli11 "CLI11" HEADER CLI/CLI.hpp CONDA cli11 DEBIAN libcli11-dev)
endif()
if(NOT "onnxruntime" IN_LIST NPUIO_WITHOUT)
  npuio_declare_library(onnxruntime "ONNX Runtime (C header)" HEADER onnxruntime_c_api.h
                        SUFFIXES onnxruntime onnxruntime/core/session CONDA onnxruntime-cpp DEBIAN libonnxruntime-dev)
endif()
if(NPUIO_NEEDS_LIBARCHIVE)
  npuio_declare_library(archive "libarchive" HEADER archive.h LIBRARIES archive CONDA libarchive DEBIAN libarchive-dev)
  npuio_declare_library(lzma "liblzma" HEADER lzma.h LIBRARIES lzma CONDA liblzma-devel DEBIAN liblzma-dev)
endif()
if(NPUIO_IMAGE_FILES)
  npuio_declare_library(png "libpng" HEADER png.h LIBRARIES png16 CONDA libpng DEBIAN libpng-dev)
  npuio_declare_library(jpeg "libjpeg-turbo" HEADER jpeglib.h LIBRARIES jpeg
                        CONDA libjpeg-turbo DEBIAN libjpeg62-turbo-dev libjpeg-turbo8-dev
                        ACKNOWLEDGEMENT "This software is based in part on the work of the Independent JPEG Group.")
endif()
if(NPUIO_NEEDS_LIBARCHIVE OR NPUIO_IMAGE_FILES)
  npuio_declare_library(zlib "zlib" HEADER zlib.h LIBRARIES z CONDA zlib DEBIAN zlib1g-dev)
endif()

# python/CMakeLists.txt finds these. PYTHON names the distribution that holds the licence.
if(NPUIO_PYTHON)
  npuio_declare_library(nanobind "nanobind" PYTHON nanobind)
  npuio_declare_library(robin_map "robin-map" PYTHON nanobind HEADER nanobind/ext/robin_map/include/tsl/robin_map.h)
  npuio_declare_library(numpy "NumPy (C headers)" PYTHON numpy)
endif()
