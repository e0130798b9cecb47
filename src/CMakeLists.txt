# A directory includes only those listed before it; tools/check_layering.py checks that.
set(directories tensor convert image)
if(NOT NPUIO_KERNELS_ONLY)
  set(directories tensor formats match convert image decode heads meaning backends session check app)
endif()
list(TRANSFORM directories APPEND "/*.cpp" OUTPUT_VARIABLE patterns)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${patterns})

# What NPUIO_WITHOUT can disable. After "=" come the files that nothing else then refers to.
set(features
    onnx tflite rknn tidl xmodel movidius
    archives=common/archive.cpp zip=common/zip.cpp
    onnxruntime=backends/onnxruntime/ litert=backends/litert/ rknnrt=backends/rknn/ vart=backends/vart/
    tidlrt=backends/tidl/ ncapi=backends/ncapi/)
foreach(feature IN LISTS NPUIO_WITHOUT)
  if(NOT ";${features};" MATCHES ";${feature}(=([^;]+))?;")
    message(FATAL_ERROR "NPUIO_WITHOUT has the unknown feature '${feature}'; docs/install.md lists them")
  elseif(CMAKE_MATCH_2)
    list(FILTER sources EXCLUDE REGEX "${CMAKE_MATCH_2}")
  endif()
endforeach()
if(NOT NPUIO_NEEDS_LIBARCHIVE)
  list(FILTER sources EXCLUDE REGEX common/archive_reader.cpp)
endif()

# What the library, the CLI, the Python extension and the tests share. Its private headers are visible to them.
add_library(npuio_core STATIC ${sources})
set_target_properties(npuio_core PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
target_include_directories(npuio_core PUBLIC ${NPUIO_HEADER_WRAPPERS} ${CMAKE_CURRENT_SOURCE_DIR})
list(JOIN NPUIO_WITHOUT "," disabled_features)
target_compile_definitions(npuio_core PUBLIC NPUIO_WITHOUT="${disabled_features}"
                           PRIVATE NPUIO_VERSION="${PROJECT_VERSION}" NPUIO_IMAGE_FILES=$<BOOL:${NPUIO_IMAGE_FILES}>)
target_link_libraries(npuio_core PUBLIC dep::fmt dep::magic_enum Threads::Threads PRIVATE dep::hwy dep::utf8)
if(NOT NPUIO_KERNELS_ONLY)
  target_link_libraries(npuio_core PRIVATE ${reader_libraries} $<TARGET_NAME_IF_EXISTS:dep::onnxruntime> ${CMAKE_DL_LIBS})
  npuio_link_rknn_archive(npuio_core)
  if(NPUIO_IMAGE_FILES)
    target_link_libraries(npuio_core PRIVATE dep::png dep::jpeg)
  endif()
endif()

# With CMAKE_UNITY_BUILD, each directory is one translation unit, which halves the build time. A file whose local names
# collide with another file's must be renamed apart, or listed here to be compiled alone.
file(GLOB_RECURSE non_unity_sources CONFIGURE_DEPENDS backends/*.cpp formats/tflite/tflite.cpp app/json.cpp)
set_source_files_properties(${non_unity_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_target_properties(npuio_core PROPERTIES UNITY_BUILD_MODE GROUP)
foreach(source IN LISTS sources)
  string(REGEX MATCH "^[a-z]+" directory ${source})
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${directory})
endforeach()

# The compiler vectorizes the rarer conversions itself.
file(GLOB kernels CONFIGURE_DEPENDS */*_kernels.cpp image/color.cpp)
set_source_files_properties(${kernels} PROPERTIES COMPILE_OPTIONS $<IF:$<CONFIG:Debug>,-Og,-O3>)
# These loop over whole tensors too. A pattern that matches no file is ignored.
file(GLOB hot_loops CONFIGURE_DEPENDS decode/level.cpp heads/level.cpp check/metrics.cpp check/hypotheses.cpp check/*hypothes*.cpp)
set_source_files_properties(${hot_loops} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release,RelWithDebInfo>:-O3>)
# Guarding each inlined vector temporary would take the sanitizers minutes to compile. Memory accesses stay checked.
set_property(SOURCE ${kernels} APPEND PROPERTY COMPILE_OPTIONS
             "$<$<CONFIG:Debug>:-fno-sanitize-address-use-after-scope;-fno-sanitize=null,alignment,object-size,pointer-overflow,vptr>")
# These only move bytes, and UndefinedBehaviorSanitizer takes minutes to instrument their unrolled networks.
set_property(SOURCE convert/transpose_kernels.cpp APPEND PROPERTY COMPILE_OPTIONS -fno-sanitize=undefined)
# Packing addresses into vectors makes loads wait for the stores of the previous tile.
set_property(SOURCE ${kernels} convert/run.cpp APPEND PROPERTY COMPILE_OPTIONS -fno-tree-slp-vectorize)
set_property(SOURCE convert/run.cpp APPEND PROPERTY COMPILE_OPTIONS -fno-tree-vectorize)
set_source_files_properties(${kernels} ${hot_loops} convert/run.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON)

# Parsing these headers for every file would be a third of the build. Highway's files must include their own first.
target_precompile_headers(npuio_core PRIVATE <algorithm> <filesystem> <functional> <future> <map> <variant> <fmt/format.h>)
if(NOT NPUIO_KERNELS_ONLY)
  target_precompile_headers(npuio_core PRIVATE <nlohmann/json.hpp>)
endif()
