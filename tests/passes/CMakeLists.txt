if(NOT TARGET tenon-opt)
  return()
endif()

add_test(NAME passes
  COMMAND ${LLVM_TOOLS_BINARY_DIR}/lit --verbose --succinct ${CMAKE_CURRENT_SOURCE_DIR}
          --param build=${PROJECT_BINARY_DIR} --param llvm=${LLVM_TOOLS_BINARY_DIR})
