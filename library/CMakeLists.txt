# The installed library: all of npuio_core, with the C interface. It exports only what include/npuio declares.
add_library(npuio SHARED c_api.cpp $<TARGET_OBJECTS:npuio_core>)
add_library(npuio::npuio ALIAS npuio)
target_include_directories(npuio INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(npuio INTERFACE cxx_std_20)
target_link_libraries(npuio PRIVATE npuio_core)
set_target_properties(npuio PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
set(version_script ${CMAKE_CURRENT_BINARY_DIR}/exports.map)
add_custom_command(TARGET npuio PRE_LINK VERBATIM
                   COMMAND ${CMAKE_COMMAND} -DREADELF=${CMAKE_READELF} -DARCHIVE=$<TARGET_FILE:npuio_core>
                           -DHEADER_DIRECTORY=${PROJECT_SOURCE_DIR}/include -DOUTPUT=${version_script}
                           -P ${PROJECT_SOURCE_DIR}/cmake/WriteVersionScript.cmake)
set_property(TARGET npuio APPEND PROPERTY LINK_DEPENDS ${PROJECT_SOURCE_DIR}/cmake/WriteVersionScript.cmake)
target_link_options(npuio PRIVATE LINKER:--version-script=${version_script} LINKER:--no-undefined)
set_target_properties(npuio PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

# A process has one libstdc++: the first that is loaded. If a prefix has its own, runtimes from that prefix need it, so
# applications get that directory in their run path, as the CLI does.
set(pkg_config_link_options "")
foreach(directory IN LISTS CMAKE_INSTALL_RPATH)
  if(EXISTS ${directory}/libstdc++.so.6 AND NOT CMAKE_SKIP_RPATH)
    target_link_options(npuio INTERFACE LINKER:-rpath,${directory})
    string(APPEND pkg_config_link_options " -Wl,-rpath,${directory}")
  endif()
endforeach()

include(CMakePackageConfigHelpers)
write_basic_package_version_file(npuioConfigVersion.cmake COMPATIBILITY SameMinorVersion)
file(RELATIVE_PATH prefix_from_pc ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
configure_file(npuio.pc.in npuio.pc @ONLY)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME library)
install(TARGETS npuio EXPORT npuio)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/npuio TYPE INCLUDE)
install(EXPORT npuio NAMESPACE npuio:: FILE npuioConfig.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/npuio)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/npuioConfigVersion.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/npuio)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/npuio.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
