# It needs only the runtime, so a machine that merely measures needs no LLVM.
add_executable(tenon-runner Benchmark.cpp Caches.cpp Case.cpp Identity.cpp Main.cpp)
target_include_directories(tenon-runner SYSTEM PRIVATE ${TENON_OPENCL_INCLUDE})
target_link_libraries(tenon-runner PRIVATE tenon_runtime_static)
target_link_options(tenon-runner PRIVATE LINKER:--gc-sections ${TENON_PORTABLE_LINK_OPTIONS})
set_target_properties(tenon-runner PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/python/tenon/libexec)
install(TARGETS tenon-runner RUNTIME DESTINATION libexec COMPONENT python EXCLUDE_FROM_ALL)
