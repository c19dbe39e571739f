# find_package(Tenon) gives Tenon::runtime and tenon_add_model. Paths are relative to this file, so
# the package can move.
get_filename_component(Tenon_PREFIX "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

if(NOT TARGET Tenon::runtime)
  add_library(Tenon::runtime SHARED IMPORTED)
  set_target_properties(Tenon::runtime PROPERTIES
    IMPORTED_LOCATION "${Tenon_PREFIX}/lib/libtenon_runtime.so"
    IMPORTED_SONAME libtenon_runtime.so
    INTERFACE_INCLUDE_DIRECTORIES "${Tenon_PREFIX}/include")
endif()

include("${CMAKE_CURRENT_LIST_DIR}/TenonAddModel.cmake")
