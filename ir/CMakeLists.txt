set(generated ${PROJECT_BINARY_DIR}/generated/ir)
file(MAKE_DIRECTORY ${generated})
list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)

function(generate source output action)
  add_custom_command(OUTPUT ${generated}/${output}
    COMMAND ${LLVM_TOOLS_BINARY_DIR}/mlir-tblgen -gen-${action} ${includes} -I${PROJECT_SOURCE_DIR}
            --write-if-changed ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${generated}/${output}
    DEPENDS ${source} Dialect.td)
  set(outputs ${outputs} ${generated}/${output} PARENT_SCOPE)
endfunction()
generate(Dialect.td Dialect.h.inc dialect-decls)
generate(Dialect.td Dialect.cpp.inc dialect-defs)
generate(Ops.td Enums.h.inc enum-decls)
generate(Ops.td Enums.cpp.inc enum-defs)
generate(Ops.td Interfaces.h.inc op-interface-decls)
generate(Ops.td Interfaces.cpp.inc op-interface-defs)
generate(Ops.td Ops.h.inc op-decls)
generate(Ops.td Ops.cpp.inc op-defs)
generate(Attributes.td AttributeEnums.h.inc enum-decls)
generate(Attributes.td AttributeEnums.cpp.inc enum-defs)
generate(Attributes.td Attributes.h.inc attrdef-decls)
generate(Attributes.td Attributes.cpp.inc attrdef-defs)
add_custom_target(tenon_generated DEPENDS ${outputs})

file(CONFIGURE OUTPUT ${generated}/Precompiled.cpp CONTENT "")
add_library(tenon_precompiled STATIC ${generated}/Precompiled.cpp)
target_link_libraries(tenon_precompiled PRIVATE tenon_mlir)
target_precompile_headers(tenon_precompiled PRIVATE Precompiled.h)
add_dependencies(tenon_precompiled tenon_generated)

tenon_add_layer(tenon_ir)
add_subdirectory(host)
