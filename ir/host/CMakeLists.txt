# The sources here are part of tenon_ir. Few files use the dialect, so it has a TableGen file of its
# own, and stays out of the precompiled header.
set(generated ${PROJECT_BINARY_DIR}/generated/ir/host)
file(MAKE_DIRECTORY ${generated})
list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)

set(names Dialect Types Ops)
set(generators dialect typedef op)
set(suffixes h cpp)
set(parts decls defs)
set(outputs)
foreach(name generator IN ZIP_LISTS names generators)
  foreach(suffix part IN ZIP_LISTS suffixes parts)
    set(output ${generated}/${name}.${suffix}.inc)
    add_custom_command(OUTPUT ${output}
      COMMAND ${LLVM_TOOLS_BINARY_DIR}/mlir-tblgen -gen-${generator}-${part} ${includes}
              --write-if-changed ${CMAKE_CURRENT_SOURCE_DIR}/HostOps.td -o ${output}
      DEPENDS HostOps.td)
    list(APPEND outputs ${output})
  endforeach()
endforeach()
add_custom_target(tenon_host_generated DEPENDS ${outputs})
add_dependencies(tenon_ir tenon_host_generated)
