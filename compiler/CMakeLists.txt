add_subdirectory(onnx)
tenon_add_layer(tenon_compiler USES tenon_onnx tenon_passes tenon_schedules EXCLUDE ^onnx/ ^opt/)
target_link_libraries(tenon_compiler PRIVATE lldELF lldWasm lldCommon)
set_source_files_properties(manifest/Describe.cpp PROPERTIES COMPILE_DEFINITIONS TENON_VERSION="${PROJECT_VERSION}")

add_executable(tenon-opt opt/Main.cpp)
target_link_libraries(tenon-opt PRIVATE tenon_compiler)
tenon_use_precompiled_header(tenon-opt)
