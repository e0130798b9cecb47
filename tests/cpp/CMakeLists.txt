# Test files are independent of each other, and may reuse names.
set(CMAKE_UNITY_BUILD OFF)

if(CMAKE_CROSSCOMPILING)
  # Debian's googletest package holds the sources.
  set(BUILD_GMOCK OFF)
  set(CMAKE_WARN_DEPRECATED OFF CACHE BOOL "" FORCE)
  add_subdirectory(/usr/src/googletest googletest EXCLUDE_FROM_ALL)
else()
  find_package(GTest 1.12 CONFIG REQUIRED)
endif()

set(kernel_tests tensor_test.cpp convert_test.cpp preprocess_test.cpp abi_test.cpp)
add_executable(npuio_tests EXCLUDE_FROM_ALL ${kernel_tests})
target_link_libraries(npuio_tests PRIVATE npuio_core GTest::gtest_main)
add_test(NAME kernels COMMAND npuio_tests)
# The test executables are slow to compile, so only this target builds them all.
add_custom_target(npuio_all_tests)
add_dependencies(npuio_all_tests npuio_tests)
if(NPUIO_KERNELS_ONLY)
  return()
endif()

# The decoders' tests need no model file and no runtime, so they are quick under emulation too.
file(GLOB decoder_tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} decode*_test.cpp)
add_executable(npuio_decoder_tests EXCLUDE_FROM_ALL ${decoder_tests})
target_link_libraries(npuio_decoder_tests PRIVATE npuio_core GTest::gtest_main)
add_test(NAME decoders COMMAND npuio_decoder_tests)

add_subdirectory(../fakes fakes)
add_library(npuio_test_setup INTERFACE)
target_compile_definitions(npuio_test_setup INTERFACE NPUIO_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                           NPUIO_RKNN_FAKE="$<TARGET_FILE:fake_rknnrt>")
target_include_directories(npuio_test_setup INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
add_dependencies(npuio_test_setup fake_rknnrt)

file(GLOB model_tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(REMOVE_ITEM model_tests ${kernel_tests} ${decoder_tests})
add_executable(npuio_model_tests EXCLUDE_FROM_ALL ${model_tests})
target_link_libraries(npuio_model_tests PRIVATE npuio_core npuio_test_setup GTest::gtest_main)
target_compile_definitions(npuio_model_tests PRIVATE NPUIO_SEEDS="${CMAKE_CURRENT_BINARY_DIR}/seeds")
add_test(NAME models COMMAND npuio_model_tests)
add_dependencies(npuio_all_tests npuio_decoder_tests npuio_model_tests)
add_test(NAME seeds COMMAND ${Python_EXECUTABLE} -m builders ${CMAKE_CURRENT_BINARY_DIR}/seeds
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests/python)
set_tests_properties(seeds PROPERTIES FIXTURES_SETUP seeds)
set_tests_properties(models PROPERTIES FIXTURES_REQUIRED seeds)

# Only the code that threads share is compiled again for ThreadSanitizer; these objects override the library's.
file(GLOB shared_code CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/session/*.cpp ${PROJECT_SOURCE_DIR}/src/backends/rknn/*.cpp)
add_executable(npuio_thread_tests EXCLUDE_FROM_ALL session_test.cpp ${shared_code})
target_compile_options(npuio_thread_tests PRIVATE -O0 -g1 -fsanitize=thread)
target_link_options(npuio_thread_tests PRIVATE -fsanitize=thread)
target_link_libraries(npuio_thread_tests PRIVATE npuio_core npuio_test_setup dep::json GTest::gtest_main)
