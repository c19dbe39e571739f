set(generated ${PROJECT_BINARY_DIR}/generated/ir)
file(MAKE_DIRECTORY ${generated})
list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)

function(generate output action)
  add_custom_command(OUTPUT ${generated}/${output}
    COMMAND ${LLVM_TOOLS_BINARY_DIR}/mlir-tblgen -gen-${action} ${includes} --write-if-changed
            ${CMAKE_CURRENT_SOURCE_DIR}/Ops.td -o ${generated}/${output}
    DEPENDS Ops.td)
  set(outputs ${outputs} ${generated}/${output} PARENT_SCOPE)
endfunction()
generate(Dialect.h.inc dialect-decls)
generate(Dialect.cpp.inc dialect-defs)
generate(Enums.h.inc enum-decls)
generate(Enums.cpp.inc enum-defs)
generate(Interfaces.h.inc op-interface-decls)
generate(Interfaces.cpp.inc op-interface-defs)
generate(Ops.h.inc op-decls)
generate(Ops.cpp.inc op-defs)
add_custom_target(tenon_generated DEPENDS ${outputs})

file(CONFIGURE OUTPUT ${generated}/Precompiled.cpp CONTENT "")
add_library(tenon_precompiled STATIC ${generated}/Precompiled.cpp)
target_link_libraries(tenon_precompiled PRIVATE tenon_mlir)
target_precompile_headers(tenon_precompiled PRIVATE Precompiled.h)
add_dependencies(tenon_precompiled tenon_generated)

tenon_add_layer(tenon_ir)
