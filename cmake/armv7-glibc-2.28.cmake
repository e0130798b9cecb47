# Debian's cross compiler, linking against glibc 2.28's symbols, which tools/armv7_glibc.sh generates.
include(${CMAKE_CURRENT_LIST_DIR}/armv7.cmake)
cmake_path(SET glibc NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../.deps/armv7-glibc/)
set(CMAKE_EXE_LINKER_FLAGS_INIT "-B${glibc} -L${glibc} -pthread -static-libstdc++")
set(CMAKE_SHARED_LINKER_FLAGS_INIT ${CMAKE_EXE_LINKER_FLAGS_INIT})
