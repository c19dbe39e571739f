# Stands in for the CMake packages of LLVM, MLIR and LLD, whose targets all lead to the shared
# libLLVM. These are conda-forge's archives instead, of which only the members that we use are
# linked. The linker is LLD, so their order does not matter.
set(LLVM_INCLUDE_DIRS ${TENON_CONDA}/include)
set(MLIR_INCLUDE_DIRS ${TENON_CONDA}/include)
set(LLVM_TOOLS_BINARY_DIR ${TENON_CONDA}/bin)

# LLD registers every backend and every assembly parser, which would link them all. Those that
# compiler/codegen/ObjectCode.cpp does not register become functions that do nothing.
execute_process(COMMAND ${LLVM_TOOLS_BINARY_DIR}/llvm-config --targets-built
  OUTPUT_VARIABLE backends COMMAND_ERROR_IS_FATAL ANY)
separate_arguments(backends UNIX_COMMAND ${backends})
list(TRANSFORM backends APPEND AsmParser OUTPUT_VARIABLE stubs)
list(REMOVE_ITEM backends AArch64 WebAssembly X86)
foreach(backend ${backends})
  list(APPEND stubs ${backend}Target ${backend}TargetInfo ${backend}TargetMC ${backend}AsmPrinter)
endforeach()
list(TRANSFORM stubs REPLACE ".+" "void LLVMInitialize\\0(void) {}\n")
string(JOIN "" stubs ${stubs})
file(CONFIGURE OUTPUT generated/UnusedBackends.c CONTENT "${stubs}")
add_library(tenon_unused_backends STATIC ${PROJECT_BINARY_DIR}/generated/UnusedBackends.c)

function(tenon_import_archives target pattern)
  file(GLOB archives ${TENON_CONDA}/lib/lib${pattern}.a)
  list(JOIN backends | unused)
  list(FILTER archives EXCLUDE REGEX "/libLLVM((${unused})[^/]*|[^/]+AsmParser)\\.a$")
  add_library(${target} INTERFACE IMPORTED)
  target_link_libraries(${target} INTERFACE ${archives} ${ARGN})
endfunction()

tenon_import_archives(LLVM LLVM* tenon_unused_backends
  ${TENON_CONDA}/lib/libz.a ${TENON_CONDA}/lib/libzstd.a ${CMAKE_DL_LIBS} rt)
tenon_import_archives(MLIR MLIR* LLVM)
foreach(library lldCommon lldELF lldWasm)
  tenon_import_archives(${library} ${library} LLVM)
endforeach()
