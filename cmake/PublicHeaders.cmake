# npuio is compiled with hidden visibility. Each public header is included through a generated wrapper that gives its
# declarations default visibility, so libnpuio.so exports what include/npuio declares with no annotation and no list.
set(NPUIO_HEADER_WRAPPERS ${PROJECT_BINARY_DIR}/header_wrappers)
file(GLOB_RECURSE public_headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/include/*)
foreach(header IN LISTS public_headers)
  cmake_path(GET header PARENT_PATH directory)
  file(RELATIVE_PATH original ${NPUIO_HEADER_WRAPPERS}/${directory} ${PROJECT_SOURCE_DIR}/include/${header})
  file(CONFIGURE OUTPUT ${NPUIO_HEADER_WRAPPERS}/${header} @ONLY CONTENT [[
#pragma GCC visibility push(default)
#include "@original@"
#pragma GCC visibility pop
]])
endforeach()
