set(src ${PROJECT_SOURCE_DIR}/src)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${src}/tensor/*.cpp ${src}/formats/*.cpp ${src}/heads/*.cpp
     ${src}/meaning/*.cpp)
add_executable(npuio_fuzz fuzz.cpp ${sources} ${src}/app/json.cpp ${src}/app/model_text.cpp ${src}/app/text_formatter.cpp)
target_include_directories(npuio_fuzz PRIVATE ${PROJECT_SOURCE_DIR}/include ${src})
# Printing a model calls a little of the rest of npuio. That comes from the ordinary build, and is not instrumented.
target_link_libraries(npuio_fuzz PRIVATE ${PROJECT_SOURCE_DIR}/build/dev/src/libnpuio_core.a)
target_link_libraries(npuio_fuzz PRIVATE dep::fmt dep::magic_enum dep::hwy dep::utf8 ${reader_libraries})
target_compile_definitions(npuio_fuzz PRIVATE NPUIO_WITHOUT="")
