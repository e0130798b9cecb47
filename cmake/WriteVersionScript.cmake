# Run with `cmake -P`. Writes to OUTPUT the linker's version script for libnpuio.so.
#
# Visibility already separates public from internal names (see PublicHeaders.cmake), with two exceptions that this
# removes: instantiations of templates, which callers compile themselves, and private classes nested in a public class.

# A private nested class appears in a public header only as an indented forward declaration.
file(GLOB_RECURSE headers ${HEADER_DIRECTORY}/*.hpp)
set(private_classes "")
foreach(header IN LISTS headers)
  file(READ ${header} text)
  string(REGEX MATCHALL "\n +(class|struct) [A-Za-z0-9_]+;" declarations "${text}")
  foreach(declaration IN LISTS declarations)
    if(declaration MATCHES "([A-Za-z0-9_]+)$")
      string(LENGTH ${CMAKE_MATCH_1} length)
      list(APPEND private_classes ${length}${CMAKE_MATCH_1}) # as it is mangled
    endif()
  endforeach()
endforeach()
list(JOIN private_classes "|" private_classes)

# Mangled prefixes: N is a function or variable; TIN, TSN and TVN are a class's typeinfo, its name and its vtable.
execute_process(COMMAND ${READELF} --syms --wide ${ARCHIVE} OUTPUT_VARIABLE table COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "GLOBAL +DEFAULT +[0-9]+ _ZN[KRO]*5npuio[A-Za-z0-9_]+\n" functions "${table}")
string(REGEX MATCHALL "DEFAULT +[0-9]+ _ZT[ISV]N5npuio[A-Za-z0-9_]+\n" class_data "${table}")
set(symbols ${functions} ${class_data})
list(TRANSFORM symbols REPLACE "^.* |\n" "")
list(REMOVE_DUPLICATES symbols)
list(FILTER symbols EXCLUDE REGEX "^_Z(T[ISV])?N[KRO]*5npuio[0-9]+[A-Za-z_]+(${private_classes})")

list(JOIN symbols ";\n    " lines)
file(WRITE ${OUTPUT} "{\n  global:\n    npuio_*;\n    ${lines};\n  local:\n    *;\n};\n")
