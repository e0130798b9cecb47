# Searches for third-party libraries, and installs them from conda-forge if that is allowed.

# Records a row of Libraries.cmake in the variables npuio_<name>_<KEYWORD>.
macro(npuio_declare_library name title)
  cmake_parse_arguments(npuio_${name} "" "HEADER;VERSION_PATTERN;ACKNOWLEDGEMENT;PYTHON" "SUFFIXES;LIBRARIES;CONDA;DEBIAN" ${ARGN})
  set(npuio_${name}_TITLE "${title}")
  list(APPEND npuio_libraries ${name})
endmacro()

# Sets `result` to the conda prefix that holds `path`, or to an empty string.
function(npuio_get_conda_prefix result path)
  file(REAL_PATH "${path}" directory)
  while(NOT directory STREQUAL "/" AND NOT IS_DIRECTORY "${directory}/conda-meta")
    cmake_path(GET directory PARENT_PATH directory)
  endwhile()
  if(directory STREQUAL "/")
    set(directory "")
  endif()
  set(${result} "${directory}" PARENT_SCOPE)
endfunction()

# Fills the cache variables NPUIO_<name>_INCLUDE and NPUIO_<library>_LIBRARY. Sets `missing` to what was not found.
function(npuio_locate_library missing name)
  set(header ${npuio_${name}_HEADER})
  find_path(NPUIO_${name}_INCLUDE ${header} PATH_SUFFIXES ${npuio_${name}_SUFFIXES})
  if(NOT NPUIO_${name}_INCLUDE)
    set(${missing} ${header} PARENT_SCOPE)
    return()
  endif()
  if(npuio_${name}_VERSION_PATTERN)
    file(STRINGS "${NPUIO_${name}_INCLUDE}/${header}" version_line REGEX "${npuio_${name}_VERSION_PATTERN}")
    if(NOT version_line)
      set(${missing} "a newer ${header} than the one in ${NPUIO_${name}_INCLUDE}" PARENT_SCOPE)
      unset(NPUIO_${name}_INCLUDE CACHE)
      return()
    endif()
  endif()

  # A system's own libraries are linked dynamically. Others are absent where npuio runs, so their archives are preferred.
  npuio_get_conda_prefix(conda_prefix "${NPUIO_${name}_INCLUDE}")
  set(${missing} "" PARENT_SCOPE)
  foreach(library IN LISTS npuio_${name}_LIBRARIES)
    set(file_names ${library})
    if(conda_prefix OR CMAKE_CROSSCOMPILING)
      list(PREPEND file_names lib${library}.a)
    endif()
    find_library(NPUIO_${library}_LIBRARY NAMES ${file_names} NAMES_PER_DIR)
    if(NOT NPUIO_${library}_LIBRARY)
      set(${missing} lib${library} PARENT_SCOPE)
    endif()
  endforeach()
endfunction()

# Sets `result` to one line for each of the libraries in ARGN that was not found.
function(npuio_list_missing_libraries result)
  set(lines "")
  foreach(name IN LISTS ARGN)
    npuio_locate_library(missing ${name})
    if(missing)
      list(GET npuio_${name}_CONDA 0 package)
      string(APPEND lines "  ${missing} (package: ${package})\n")
    endif()
  endforeach()
  set(${result} "${lines}" PARENT_SCOPE)
endfunction()

# Defines the target dep::<name> for each library in ARGN, or stops with a list of the missing ones.
function(npuio_import_libraries)
  npuio_list_missing_libraries(missing ${ARGN})
  if(missing)
    message(FATAL_ERROR "npuio needs:\n${missing}Run ./dev dependencies, which installs every library into .deps/native, "
                        "or install these conda-forge packages and add their prefix to CMAKE_PREFIX_PATH.")
  endif()
  foreach(name IN LISTS ARGN)
    add_library(dep::${name} INTERFACE IMPORTED GLOBAL)
    target_include_directories(dep::${name} INTERFACE ${NPUIO_${name}_INCLUDE})
    foreach(library IN LISTS npuio_${name}_LIBRARIES)
      target_link_libraries(dep::${name} INTERFACE ${NPUIO_${library}_LIBRARY})
    endforeach()
  endforeach()
endfunction()

# Imports a library that only tests or benchmarks use, and that therefore needs no notice.
function(npuio_find name package header)
  npuio_declare_library(${name} ${name} HEADER ${header} CONDA "${package}" ${ARGN})
  npuio_import_libraries(${name})
endfunction()

# If any library in ARGN is missing, installs all of them into `prefix`, so that no two origins are mixed.
function(npuio_fetch_missing_libraries prefix)
  npuio_list_missing_libraries(missing ${ARGN})
  if(NOT missing)
    return()
  endif()
  # Where conda is a shell function, its shell hook exports the executable's path.
  find_program(NPUIO_CONDA NAMES micromamba mamba conda $ENV{MAMBA_EXE} $ENV{CONDA_EXE})
  if(NOT NPUIO_CONDA)
    message(FATAL_ERROR "npuio needs:\n${missing}Put micromamba or conda on PATH, so that the build can install them "
                        "(https://mamba.readthedocs.io), or add their prefix to the variable CMAKE_PREFIX_PATH.")
  endif()

  message(STATUS "Installing deps/conda.txt into ${prefix} with ${NPUIO_CONDA}")
  file(REMOVE_RECURSE "${prefix}")
  # pip's build isolation sets PYTHONPATH, which would hide conda's own modules.
  execute_process(COMMAND ${CMAKE_COMMAND} -E env --unset=PYTHONPATH ${NPUIO_CONDA} create --quiet --yes --override-channels
                          --channel conda-forge --prefix "${prefix}" --file ${PROJECT_SOURCE_DIR}/deps/conda.txt
                  RESULT_VARIABLE status)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "${NPUIO_CONDA} could not install deps/conda.txt (status ${status}); its output is above. Check "
                        "the connection to conda-forge, or add a prefix with these to CMAKE_PREFIX_PATH:\n${missing}")
  endif()
  foreach(name IN LISTS ARGN)
    unset(NPUIO_${name}_INCLUDE CACHE)
    foreach(library IN LISTS npuio_${name}_LIBRARIES)
      unset(NPUIO_${library}_LIBRARY CACHE)
    endforeach()
  endforeach()
endfunction()

# Installs into `destination` the shared libraries of ARGN that come from a conda prefix, each under its SONAME.
function(npuio_bundle_libraries destination)
  foreach(name IN LISTS ARGN)
    foreach(library IN LISTS npuio_${name}_LIBRARIES)
      file(REAL_PATH "${NPUIO_${library}_LIBRARY}" path)
      npuio_get_conda_prefix(conda_prefix "${path}")
      if(conda_prefix AND NOT path MATCHES "\\.a$")
        execute_process(COMMAND ${CMAKE_OBJDUMP} -p "${path}" OUTPUT_VARIABLE headers COMMAND_ERROR_IS_FATAL ANY)
        string(REGEX MATCH "SONAME +([^\n]+)" soname_line "${headers}")
        install(FILES "${path}" DESTINATION ${destination} RENAME ${CMAKE_MATCH_1} COMPONENT python)
      endif()
    endforeach()
  endforeach()
endfunction()
