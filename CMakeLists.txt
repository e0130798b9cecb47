cmake_minimum_required(VERSION 3.22)
project(npuio VERSION 0.1.0 DESCRIPTION "The I/O layer for edge NPUs" LANGUAGES C CXX)

option(NPUIO_CLI "Build the npuio program" ON)
option(NPUIO_PYTHON "Build the Python extension" OFF)
option(NPUIO_IMAGE_FILES "Read and write PNG and JPEG files" ON)
option(NPUIO_VART "Build the VART plug-in, if VART is installed" ON)
option(NPUIO_TESTS "Build the C++ tests" OFF)
option(NPUIO_KERNELS_ONLY "Build only descriptors, conversion and pre-processing" OFF)
option(NPUIO_WERROR "Treat warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

include(GNUInstallDirs)
include(cmake/Dependencies.cmake)

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers $<$<BOOL:${NPUIO_WERROR}>:-Werror>
                    -fno-semantic-interposition -ffunction-sections -fdata-sections
                    # Results are bit-exact only if the compiler never fuses a multiplication with an addition.
                    -ffp-contract=off -fno-math-errno -fno-trapping-math)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # These fire inside the standard library and Highway, on correct code.
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wno-restrict> -Wno-maybe-uninitialized -Wno-uninitialized -Wno-psabi)
endif()
add_compile_definitions(_FILE_OFFSET_BITS=64)
add_link_options(LINKER:--gc-sections LINKER:--as-needed)

add_subdirectory(src)
if(NPUIO_VART AND NOT NPUIO_KERNELS_ONLY)
  add_subdirectory(plugins/vart)
endif()
if(NPUIO_CLI)
  add_subdirectory(cli)
endif()
if(NPUIO_PYTHON)
  add_subdirectory(python)
endif()
if(NPUIO_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
endif()
