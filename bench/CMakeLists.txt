set(baselines ${PROJECT_SOURCE_DIR}/.deps/bench)
list(APPEND CMAKE_PREFIX_PATH ${baselines})
npuio_find(opencv libopencv opencv2/core.hpp SUFFIXES opencv5 LIBRARIES opencv_dnn opencv_imgproc opencv_core)
npuio_find(dnnl onednn dnnl.hpp LIBRARIES dnnl)
npuio_find(xnnpack "Debian's libxnnpack-dev" xnnpack.h LIBRARIES XNNPACK)
npuio_find(xir "Debian's libxir-dev" xir/graph/graph.hpp LIBRARIES xir)
find_library(NPUIO_YUV yuv REQUIRED)

add_executable(npuio_bench main.cpp benchmark.cpp convert.cpp frames.cpp decode.cpp sweep.cpp session.cpp c_interface.cpp
               ${PROJECT_SOURCE_DIR}/library/c_api.cpp)
target_link_libraries(npuio_bench PRIVATE npuio_core npuio_test_setup dep::json dep::hwy dep::opencv dep::dnnl dep::xnnpack ${NPUIO_YUV}
                      ${baselines}/lib/libstdc++.so.6)
target_link_options(npuio_bench PRIVATE LINKER:-rpath,${baselines}/lib LINKER:-rpath-link,${baselines}/lib)
# The loops that measure the memory-bandwidth bound must use the widest available vectors.
set_source_files_properties(benchmark.cpp PROPERTIES COMPILE_OPTIONS "-O3;-funroll-loops;-march=native;-mprefer-vector-width=512")

add_executable(npuio_bench_xir xir.cpp)
target_link_libraries(npuio_bench_xir PRIVATE dep::xir)
set_target_properties(npuio_bench_xir PROPERTIES CXX_STANDARD 17)

add_executable(npuio_soak soak.cpp)
target_link_libraries(npuio_soak PRIVATE npuio_core npuio_test_setup)
