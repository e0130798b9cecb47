# VART's interface is C++, so this plug-in is built against the VART that is installed, if there is one.
find_path(NPUIO_VART_INCLUDE vart/runner_ext.hpp)
find_path(NPUIO_UNILOG_INCLUDE UniLog/UniLog.hpp)
find_path(NPUIO_GLOG_INCLUDE glog/logging.h)
find_library(NPUIO_VART_RUNNER vart-runner)
find_library(NPUIO_XIR xir)
if(NOT (NPUIO_VART_INCLUDE AND NPUIO_UNILOG_INCLUDE AND NPUIO_GLOG_INCLUDE AND NPUIO_VART_RUNNER AND NPUIO_XIR))
  message(STATUS "VART was not found, so xmodels can be described but not run "
                 "(Debian: libvart-dev libxir-dev libunilog-dev libgoogle-glog-dev)")
  return()
endif()

add_library(npuio_vart SHARED plugin.cpp)
target_include_directories(npuio_vart PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_include_directories(npuio_vart SYSTEM PRIVATE ${NPUIO_VART_INCLUDE} ${NPUIO_UNILOG_INCLUDE} ${NPUIO_GLOG_INCLUDE})
target_link_libraries(npuio_vart PRIVATE ${NPUIO_VART_RUNNER} ${NPUIO_XIR})
add_executable(npuio-vart-probe probe.cpp)
target_link_libraries(npuio-vart-probe PRIVATE npuio_vart)
set_target_properties(npuio_vart npuio-vart-probe PROPERTIES CXX_STANDARD 17 INSTALL_RPATH $ORIGIN)

if(NPUIO_PYTHON)
  install(TARGETS npuio_vart npuio-vart-probe DESTINATION npuio COMPONENT python EXCLUDE_FROM_ALL)
endif()
install(TARGETS npuio_vart npuio-vart-probe DESTINATION ${CMAKE_INSTALL_LIBDIR}/npuio COMPONENT library)
