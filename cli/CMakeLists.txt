file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(npuio_cli ${sources})
target_link_libraries(npuio_cli PRIVATE npuio_core dep::cli11)
set_target_properties(npuio_cli PROPERTIES OUTPUT_NAME npuio)
# Parsing arguments is not worth optimizing, and CLI11 is slow to compile.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)

if(SKBUILD)
  install(TARGETS npuio_cli DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT program)
else()
  install(TARGETS npuio_cli COMPONENT program)
endif()
