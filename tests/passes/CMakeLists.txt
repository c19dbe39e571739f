if(NOT TARGET tenon-opt)
  return()
endif()

add_test(NAME passes
  COMMAND ${LLVM_TOOLS_BINARY_DIR}/lit --verbose --succinct ${CMAKE_CURRENT_SOURCE_DIR}
          --param build=${PROJECT_BINARY_DIR} --param llvm=${LLVM_TOOLS_BINARY_DIR})

# The extension that test_bugs.py imports. It lies beside the package, and is no part of it.
if(TARGET tenon_python_compiler)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
  Python_add_library(broken_compiler MODULE WITH_SOABI
    BrokenCompiler.cpp ${PROJECT_SOURCE_DIR}/python/native/compiler/LongCall.cpp)
  target_link_libraries(broken_compiler PRIVATE pybind11::headers tenon_compiler)
  target_link_options(broken_compiler PRIVATE LINKER:--exclude-libs,ALL)
  set_target_properties(broken_compiler PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/python CXX_VISIBILITY_PRESET hidden)
endif()
