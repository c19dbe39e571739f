if(NOT TARGET tenon_compiler)
  return()
endif()

add_library(guarded_run STATIC GuardedRun.cpp)
target_link_libraries(guarded_run PUBLIC tenon_compiler tenon_runtime_static)
tenon_use_precompiled_header(guarded_run)

add_executable(tenon-run-guarded Main.cpp)
target_link_libraries(tenon-run-guarded PRIVATE guarded_run)
tenon_use_precompiled_header(tenon-run-guarded)
