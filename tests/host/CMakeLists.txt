if(NOT TARGET tenon_compiler)
  return()
endif()

add_executable(tenon-compile-host Main.cpp)
target_link_libraries(tenon-compile-host PRIVATE tenon_compiler)
tenon_use_precompiled_header(tenon-compile-host)
