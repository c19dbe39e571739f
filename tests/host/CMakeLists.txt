if(NOT TARGET tenon_compiler)
  return()
endif()

add_executable(tenon-compile-host Main.cpp)
target_link_libraries(tenon-compile-host PRIVATE tenon_compiler)
tenon_use_precompiled_header(tenon-compile-host)

add_executable(tenon-compile-ir CompileIr.cpp)
target_link_libraries(tenon-compile-ir PRIVATE tenon_compiler)
tenon_use_precompiled_header(tenon-compile-ir)
