# conda-forge's cross compiler, whose programs run on boards as old as glibc 2.17.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
cmake_path(SET compilers NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../.deps/cross/bin)
set(CMAKE_C_COMPILER ${compilers}/aarch64-conda-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER ${compilers}/aarch64-conda-linux-gnu-g++)
# libgcc_s stays shared: exceptions and thread cancellation cross into other libraries, which use the system's unwinder.
set(CMAKE_EXE_LINKER_FLAGS_INIT -static-libstdc++)
set(CMAKE_SHARED_LINKER_FLAGS_INIT -static-libstdc++)
set(CMAKE_MODULE_LINKER_FLAGS_INIT -static-libstdc++)
