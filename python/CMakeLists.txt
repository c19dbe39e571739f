find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m pybind11 --cmakedir
  OUTPUT_VARIABLE pybind11_hint OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(pybind11 CONFIG REQUIRED HINTS ${pybind11_hint})

# The build tree holds a working package: links to the sources, beside the extensions.
set(TENON_PACKAGE_DIR ${CMAKE_CURRENT_BINARY_DIR}/tenon)
file(MAKE_DIRECTORY ${TENON_PACKAGE_DIR})
file(GLOB old_entries ${TENON_PACKAGE_DIR}/*)
foreach(entry ${old_entries})
  if(IS_SYMLINK ${entry})
    file(REMOVE ${entry})
  endif()
endforeach()
file(GLOB entries CONFIGURE_DEPENDS tenon/[a-z]* tenon/*.py tenon/*.pyi)
foreach(entry ${entries})
  cmake_path(GET entry FILENAME name)
  cmake_path(RELATIVE_PATH entry BASE_DIRECTORY ${TENON_PACKAGE_DIR})
  file(CREATE_LINK ${entry} ${TENON_PACKAGE_DIR}/${name} SYMBOLIC)
endforeach()

# PyTorch finds its backends among the entry points of installed packages, as in pyproject.toml.
set(metadata ${CMAKE_CURRENT_BINARY_DIR}/tenon_checkout-0.dist-info)
file(WRITE ${metadata}/METADATA "Metadata-Version: 2.1\nName: tenon-checkout\nVersion: 0\n")
file(WRITE ${metadata}/entry_points.txt
  "[torch_dynamo_backends]\ntenon = tenon.pytorch.backend:compile_graph\n")

# Builds the folder's sources into the extension tenon.<name>, whose target is tenon_python<name>.
function(tenon_add_extension name)
  set(target tenon_python${name})
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  Python_add_library(${target} MODULE WITH_SOABI ${sources})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${target} PRIVATE pybind11::headers ${ARGN})
  target_link_options(${target} PRIVATE ${TENON_PORTABLE_LINK_OPTIONS}
    LINKER:--version-script=${PROJECT_SOURCE_DIR}/python/native/Exports.map)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name}
    LIBRARY_OUTPUT_DIRECTORY ${TENON_PACKAGE_DIR} CXX_VISIBILITY_PRESET hidden
    INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS ${target} LIBRARY DESTINATION . COMPONENT python EXCLUDE_FROM_ALL)
endfunction()

add_subdirectory(native/runtime)
if(TARGET tenon_compiler)
  add_subdirectory(native/compiler)
endif()
