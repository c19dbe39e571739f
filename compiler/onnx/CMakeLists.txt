# The schema comes from the onnx Python package, since Debian's is too old for today's exports. It
# moves to a package of our own, so that the classes coexist with those of onnx and onnxruntime.
find_package(Protobuf REQUIRED)
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
execute_process(COMMAND ${Python_EXECUTABLE} -c
    "import importlib.util as u; print(u.find_spec('onnx').submodule_search_locations[0])"
  OUTPUT_VARIABLE onnx_package OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT EXISTS "${onnx_package}/onnx-ml.proto")
  message(FATAL_ERROR "Tenon needs the onnx package in ${Python_EXECUTABLE}: pip install onnx")
endif()

set(generated ${PROJECT_BINARY_DIR}/generated/compiler/onnx)
file(READ ${onnx_package}/onnx-ml.proto schema)
string(REPLACE "package onnx;" "package tenon.proto;" schema "${schema}")
string(REGEX REPLACE "//[^\n]*" "" schema "${schema}")
file(CONFIGURE OUTPUT ${generated}/Schema.proto CONTENT "${schema}" @ONLY)
add_custom_command(OUTPUT ${generated}/Schema.pb.cc ${generated}/Schema.pb.h
  COMMAND protobuf::protoc -I ${generated} --cpp_out=lite:${generated} ${generated}/Schema.proto
  DEPENDS ${generated}/Schema.proto)
add_library(tenon_onnx_schema STATIC ${generated}/Schema.pb.cc)
target_compile_options(tenon_onnx_schema PRIVATE -w $<$<CONFIG:Release>:-O1>)
target_link_libraries(tenon_onnx_schema PUBLIC protobuf::libprotobuf-lite)

tenon_add_layer(tenon_onnx USES tenon_passes tenon_onnx_schema)
