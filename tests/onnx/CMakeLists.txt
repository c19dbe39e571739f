if(NOT TARGET tenon_onnx)
  return()
endif()

add_executable(tenon-describe-operators DescribeOperators.cpp)
target_link_libraries(tenon-describe-operators PRIVATE tenon_onnx)
tenon_use_precompiled_header(tenon-describe-operators)
