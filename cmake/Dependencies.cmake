# Finds each library, or stops with its name and a way to get it.

function(npuio_missing what package)
  message(FATAL_ERROR "npuio needs ${what}. Run ./dev setup, which installs every library into .deps/native, or "
                      "install the conda-forge package '${package}' yourself and add its prefix to CMAKE_PREFIX_PATH.")
endfunction()

macro(npuio_find_package name version package)
  find_package(${name} ${version} CONFIG QUIET)
  if(NOT ${name}_FOUND)
    npuio_missing("${name} ${version} or later" ${package})
  endif()
endmacro()

# Defines the target dep::<name> from a header and any libraries. Static archives are preferred, so that only the
# parts in use are linked and the program starts quickly.
function(npuio_find name package header)
  cmake_parse_arguments(PARSE_ARGV 3 arg "" "" "LIBRARIES;SUFFIXES")
  find_path(NPUIO_${name}_INCLUDE ${header} PATH_SUFFIXES ${arg_SUFFIXES})
  if(NOT NPUIO_${name}_INCLUDE)
    npuio_missing(${header} ${package})
  endif()
  add_library(dep::${name} INTERFACE IMPORTED GLOBAL)
  target_include_directories(dep::${name} INTERFACE ${NPUIO_${name}_INCLUDE})
  foreach(library IN LISTS arg_LIBRARIES)
    find_library(NPUIO_${library}_LIBRARY NAMES lib${library}.a ${library} NAMES_PER_DIR)
    if(NOT NPUIO_${library}_LIBRARY)
      npuio_missing(lib${library} ${package})
    endif()
    target_link_libraries(dep::${name} INTERFACE ${NPUIO_${library}_LIBRARY})
  endforeach()
endfunction()

find_package(Threads REQUIRED)
npuio_find(utf8 utfcpp utf8.h SUFFIXES utf8cpp)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  npuio_find_package(hwy 1.4 libhwy)
  npuio_find_package(fmt 11 fmt)
  add_library(dep::hwy INTERFACE IMPORTED)
  target_link_libraries(dep::hwy INTERFACE hwy::hwy)
  # Kernels are compiled for AVX-512 with VBMI, AVX2, SSE4 and SSE2.
  target_compile_definitions(dep::hwy INTERFACE
    "HWY_DISABLED_TARGETS=(HWY_AVX10_2|HWY_AVX3_SPR|HWY_AVX3_ZEN4|HWY_AVX3|HWY_SSSE3)")
  add_library(dep::fmt ALIAS fmt::fmt)
else()
  # One instruction set, chosen at compile time, needs only headers. That keeps cross builds simple.
  npuio_find(hwy libhwy hwy/highway.h)
  target_compile_definitions(dep::hwy INTERFACE HWY_COMPILE_ONLY_STATIC HWY_HEADER_ONLY)
  npuio_find(fmt fmt fmt/base.h)
  target_compile_definitions(dep::fmt INTERFACE FMT_HEADER_ONLY)
endif()

if(NOT NPUIO_KERNELS_ONLY)
  npuio_find(flatbuffers flatbuffers flatbuffers/verifier.h)
  npuio_find(json nlohmann_json nlohmann/json.hpp)
  npuio_find(yaml yaml-cpp-static yaml-cpp/parser.h LIBRARIES yaml-cpp)
  npuio_find(archive libarchive archive.h LIBRARIES archive lzma z iconv)
  npuio_find(zip miniz miniz.h SUFFIXES miniz LIBRARIES miniz)
  npuio_find(onnxruntime onnxruntime-cpp onnxruntime_c_api.h SUFFIXES onnxruntime onnxruntime/core/session)
endif()
