# A static library's header stands alone, so the runtime's headers that it includes are pasted in.
file(READ tenon_static.h support)
string(REGEX MATCHALL "runtime/[A-Za-z]+\\.h" included "${support}")
foreach(header ${included})
  file(READ ${PROJECT_SOURCE_DIR}/${header} text)
  string(REPLACE "#include \"${header}\"" "${text}" support "${support}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${header})
endforeach()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS tenon_static.h)
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/tenon_static.h "${support}")

tenon_package_file(${CMAKE_CURRENT_BINARY_DIR}/tenon_static.h share/static COPYONLY)
foreach(file tenon_static_dots.h tenon_static_open.h tenon_static_state.h model.h.in
    open_model.h.in fixed_ports.h.in plain_calls.h.in state_init.h.in)
  tenon_package_file(${file} share/static COPYONLY)
endforeach()
