# tenon_add_model(<name> <model.onnx> [TARGET <target>] [OPTIONS <flag>...] [DEPENDS <file>...])
#
# Compiles a model during the build. A program that links <name> can include <name>.h and call
# <name>_run. OPTIONS are flags of `tenon compile`, whose paths are relative to the source folder.
# DEPENDS lists what else it reads, such as tuning records or external weights.
function(tenon_add_model name model)
  cmake_parse_arguments(PARSE_ARGV 2 MODEL "" "TARGET" "OPTIONS;DEPENDS")
  if(MODEL_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "tenon_add_model: unexpected '${MODEL_UNPARSED_ARGUMENTS}'; "
                        "flags of tenon compile go after OPTIONS")
  endif()
  if(NOT MODEL_TARGET AND CMAKE_CROSSCOMPILING AND CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
    set(MODEL_TARGET aarch64)
  endif()
  if(MODEL_TARGET)
    list(PREPEND MODEL_OPTIONS --target ${MODEL_TARGET})
  endif()

  # In a checkout, the package is build/python/tenon. In a wheel, it is
  # <environment>/lib/python3.x/site-packages/tenon.
  get_target_property(headers Tenon::runtime INTERFACE_INCLUDE_DIRECTORIES)
  find_program(Tenon_EXECUTABLE tenon
    HINTS "${headers}/../../../../scripts" "${headers}/../../../../../bin"
    NO_CMAKE_FIND_ROOT_PATH DOC "The tenon command")
  if(NOT Tenon_EXECUTABLE)
    message(FATAL_ERROR "tenon_add_model: the tenon command is not on the PATH; "
                        "install tenon-compiler, or set Tenon_EXECUTABLE")
  endif()

  get_filename_component(model "${model}" ABSOLUTE)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${name}.tenon")
  set(archive "${folder}/lib${name}.a")
  file(MAKE_DIRECTORY "${folder}")
  add_custom_command(OUTPUT "${archive}" "${folder}/${name}.h"
    COMMAND "${Tenon_EXECUTABLE}" compile "${model}" --emit static --prefix ${name}
            -o "${archive}" ${MODEL_OPTIONS}
    DEPENDS "${model}" "${Tenon_EXECUTABLE}" ${MODEL_DEPENDS}
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMENT "Compiling model ${name}"
    VERBATIM)
  add_custom_target(${name}_compile DEPENDS "${archive}" "${folder}/${name}.h")

  add_library(${name} STATIC IMPORTED GLOBAL)
  set_target_properties(${name} PROPERTIES
    IMPORTED_LOCATION "${archive}" INTERFACE_INCLUDE_DIRECTORIES "${folder}")
  add_dependencies(${name} ${name}_compile)
endfunction()
