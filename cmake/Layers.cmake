# Finds MLIR, and defines how a layer of the compiler is built.
if(TENON_CONDA)
  include(${CMAKE_CURRENT_LIST_DIR}/StaticLlvm.cmake)
else()
  find_package(MLIR CONFIG HINTS /usr/lib/llvm-22/lib/cmake/mlir)
  if(NOT MLIR_FOUND OR NOT LLVM_VERSION_MAJOR EQUAL 22)
    message(FATAL_ERROR "Tenon needs LLVM and MLIR 22. On Debian or with conda, scripts/setup "
      "installs them; elsewhere, set MLIR_DIR. -DTENON_COMPILER=OFF builds the runtime alone.")
  endif()
  find_package(LLD CONFIG REQUIRED HINTS ${LLVM_LIBRARY_DIR}/cmake/lld)
endif()
find_package(nlohmann_json 3 REQUIRED)

add_library(tenon_mlir INTERFACE)
target_include_directories(tenon_mlir SYSTEM INTERFACE
  ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS} ${PROJECT_BINARY_DIR}/generated)
target_include_directories(tenon_mlir INTERFACE ${PROJECT_SOURCE_DIR})
target_link_libraries(tenon_mlir INTERFACE MLIR LLVM nlohmann_json::nlohmann_json)
target_compile_options(tenon_mlir INTERFACE
  "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")

# Gives `target` the precompiled MLIR headers. It must have no definitions of its own.
function(tenon_use_precompiled_header target)
  target_precompile_headers(${target} REUSE_FROM tenon_precompiled)
  get_target_property(type ${target} TYPE)
  if(type STREQUAL EXECUTABLE)
    # The header was compiled with -fPIC, and clang refuses it under -fPIE.
    set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
    target_compile_options(${target} PRIVATE -fPIC)
  endif()
endfunction()

# A static library of the folder's sources that may use only the layers named in USES.
function(tenon_add_layer target)
  cmake_parse_arguments(LAYER "" "" "USES;EXCLUDE" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
  foreach(pattern ${LAYER_EXCLUDE})
    list(FILTER sources EXCLUDE REGEX ${pattern})
  endforeach()
  add_library(${target} STATIC ${sources})
  target_link_libraries(${target} PUBLIC ${LAYER_USES} tenon_mlir)
  tenon_use_precompiled_header(${target})
endfunction()
