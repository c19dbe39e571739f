# The tests write modules with the compiler's writer, which needs LLVM's support library.
if(NOT TARGET tenon_mlir)
  return()
endif()

add_library(runtime_test_kernels MODULE Kernels.c)
target_include_directories(runtime_test_kernels PRIVATE ${PROJECT_SOURCE_DIR})
target_link_options(runtime_test_kernels PRIVATE -nostdlib)

find_package(OpenCL REQUIRED)
add_library(runtime_test_opencl_spy MODULE OpenClSpy.c)
target_include_directories(runtime_test_opencl_spy PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(runtime_test_opencl_spy PRIVATE -Wl,--no-as-needed OpenCL::OpenCL)

add_library(runtime_test_writer OBJECT WriteModule.cpp
  ${PROJECT_SOURCE_DIR}/compiler/codegen/ModuleFile.cpp)
target_include_directories(runtime_test_writer PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(runtime_test_writer SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})

file(GLOB tests CONFIGURE_DEPENDS *Test.cpp)
function(tenon_add_runtime_tests target)
  add_executable(${target} ${ARGN} ${tests} AbiTest.c TestModules.cpp)
  target_link_libraries(${target} PRIVATE runtime_test_writer LLVM nlohmann_json::nlohmann_json
    GTest::gmock_main)
  target_compile_definitions(${target} PRIVATE
    KERNELS_PATH="$<TARGET_FILE:runtime_test_kernels>"
    OPENCL_SPY_PATH="$<TARGET_FILE:runtime_test_opencl_spy>")
  target_precompile_headers(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:<gmock/gmock.h$<ANGLE-R>>")
  target_compile_options(${target} PRIVATE -O0
    "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
  add_dependencies(${target} runtime_test_kernels runtime_test_opencl_spy)
endfunction()

tenon_add_runtime_tests(runtime_tests)
target_link_libraries(runtime_tests PRIVATE tenon_runtime_static)
add_test(NAME runtime COMMAND runtime_tests --gtest_brief=1)

# What follows is built only by scripts/sanitize, each target with a runtime of its own.
function(tenon_instrument target sanitizers)
  get_target_property(sources tenon_runtime_objects SOURCES)
  set(flags -fsanitize=${sanitizers} -fno-sanitize-recover=all -gline-tables-only)
  add_library(${target}_runtime STATIC EXCLUDE_FROM_ALL ${sources})
  target_link_libraries(${target}_runtime PRIVATE nlohmann_json::nlohmann_json)
  target_include_directories(${target}_runtime PUBLIC
    $<TARGET_PROPERTY:tenon_runtime_objects,INTERFACE_INCLUDE_DIRECTORIES>)
  target_compile_options(${target}_runtime PUBLIC ${flags} PRIVATE -O1)
  target_compile_definitions(${target} PRIVATE SANITIZED)
  target_link_options(${target}_runtime INTERFACE ${flags})
  target_link_libraries(${target} PRIVATE ${target}_runtime)
  # clang-tidy would otherwise check each source once for every build of it.
  set_target_properties(${target} ${target}_runtime PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endfunction()

tenon_add_runtime_tests(runtime_tests_address EXCLUDE_FROM_ALL)
tenon_instrument(runtime_tests_address address,undefined)
tenon_add_runtime_tests(runtime_tests_thread EXCLUDE_FROM_ALL)
tenon_instrument(runtime_tests_thread thread)
