# Built only by scripts/fuzz. Each fuzzer compiles the few sources that it reaches, with sanitizers.
if(NOT TARGET tenon_autotune)
  return()
endif()

set(root ${PROJECT_SOURCE_DIR})

# The entry points are also built plainly, so that they are linted and cannot go stale.
add_library(fuzzer_entries OBJECT FuzzImporter.cpp FuzzModule.cpp FuzzRecords.cpp)
target_include_directories(fuzzer_entries PRIVATE ${root}/runtime/include)
target_link_libraries(fuzzer_entries PRIVATE tenon_onnx)
tenon_use_precompiled_header(fuzzer_entries)

set(CMAKE_EXPORT_COMPILE_COMMANDS OFF)
set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all)
# Hidden, or LLVM's library would call instrumented copies of its own inline functions.
add_compile_options(${sanitizers} -O1 -gline-tables-only -fvisibility=hidden)
add_link_options(${sanitizers})
link_libraries(tenon_mlir)

add_executable(fuzz_module EXCLUDE_FROM_ALL FuzzModule.cpp
  ${root}/runtime/file/Container.cpp ${root}/runtime/file/Manifest.cpp ${root}/runtime/Tensor.cpp
  ${root}/runtime/format1/Format1.cpp)
target_include_directories(fuzz_module PRIVATE ${root}/runtime/include)

add_executable(fuzz_records EXCLUDE_FROM_ALL FuzzRecords.cpp ${root}/autotune/records/RecordFile.cpp
  ${root}/autotune/records/RecordJson.cpp ${root}/autotune/measure/MemoryFile.cpp ${root}/ir/Schedule.cpp)
add_dependencies(fuzz_records tenon_generated)
target_precompile_headers(fuzz_records PRIVATE ${root}/ir/Precompiled.h)

file(GLOB_RECURSE importer CONFIGURE_DEPENDS ${root}/compiler/onnx/*.cpp)
add_executable(fuzz_importer EXCLUDE_FROM_ALL FuzzImporter.cpp ${importer}
  ${root}/passes/folding/Evaluate.cpp ${root}/passes/folding/Interpret.cpp
  ${root}/ir/weights/Constants.cpp ${root}/ir/builders/GraphBuilder.cpp ${root}/ir/Layout.cpp)
target_link_libraries(fuzz_importer PRIVATE tenon_onnx_schema tenon_passes)
target_precompile_headers(fuzz_importer PRIVATE ${root}/ir/Precompiled.h)
