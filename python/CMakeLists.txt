find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
set(NPUIO_PYTHON_EXECUTABLE ${Python_EXECUTABLE} PARENT_SCOPE)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind CONFIG QUIET)
if(NOT nanobind_FOUND)
  message(FATAL_ERROR "The Python extension needs nanobind: ${Python_EXECUTABLE} -m pip install nanobind")
endif()

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(_native NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(_native PRIVATE npuio_core dep::json Python::NumPy)
target_compile_options(nanobind-static PRIVATE -w)
target_precompile_headers(_native PRIVATE native/bindings.hpp)
# A unity build instantiates nanobind's templates once. These files take the address of names that others overload.
set_target_properties(_native nanobind-static PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
set_source_files_properties(native/descriptors.cpp native/frames.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_options(_native PRIVATE LINKER:--exclude-libs,ALL)
nanobind_add_stub(npuio_stub MODULE _native OUTPUT _native.pyi PYTHON_PATH $<TARGET_FILE_DIR:_native> DEPENDS _native
                  INCLUDE_PRIVATE QUIET)

install(TARGETS _native DESTINATION npuio COMPONENT python EXCLUDE_FROM_ALL)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/_native.pyi DESTINATION npuio COMPONENT python EXCLUDE_FROM_ALL)
install(DIRECTORY npuio DESTINATION . COMPONENT python EXCLUDE_FROM_ALL FILES_MATCHING PATTERN *.py PATTERN py.typed)
