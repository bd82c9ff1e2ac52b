# find_package(ktrace) gives:
#   ktrace::headers    ktrace.cuh and ktrace.h; annotations stay inert
#   ktrace::annotated  the same, and defines KTRACE
#   ktrace::ktrace     libktrace
#   ktrace::program    the ktrace program
# The real path is needed where /lib is a link to /usr/lib.
get_filename_component(_ktrace_prefix "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(_ktrace_prefix "${_ktrace_prefix}/../../.." ABSOLUTE)

if(NOT TARGET ktrace::ktrace)
  add_library(ktrace::headers INTERFACE IMPORTED)
  set_target_properties(ktrace::headers PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${_ktrace_prefix}/include")

  add_library(ktrace::annotated INTERFACE IMPORTED)
  set_target_properties(ktrace::annotated PROPERTIES
    INTERFACE_LINK_LIBRARIES ktrace::headers
    INTERFACE_COMPILE_DEFINITIONS KTRACE)

  add_library(ktrace::ktrace SHARED IMPORTED)
  set_target_properties(ktrace::ktrace PROPERTIES
    IMPORTED_LOCATION "${_ktrace_prefix}/lib/libktrace.so.0"
    INTERFACE_LINK_LIBRARIES ktrace::headers)

  add_executable(ktrace::program IMPORTED)
  set_target_properties(ktrace::program PROPERTIES
    IMPORTED_LOCATION "${_ktrace_prefix}/bin/ktrace")
endif()

unset(_ktrace_prefix)
