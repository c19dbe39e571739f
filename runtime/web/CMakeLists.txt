# Joins the ES modules of loader/ into the one file that a site serves. Their top-level names are
# distinct, and each comes after those that it imports.
set(loader "// Loads and runs Tenon's WebAssembly modules. tenon.d.mts has the interface.\n")
foreach(part errors platform file tensors threads heap state open memory workers model)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS loader/${part}.mjs)
  file(READ loader/${part}.mjs text)
  string(REGEX REPLACE "\nimport [^\n]*" "" text "${text}")
  string(REPLACE "\nexport " "\n" text "${text}")
  string(APPEND loader "\n${text}")
endforeach()
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/tenon.mjs "${loader}\nexport { load, TenonError };\n")

tenon_package_file(${CMAKE_CURRENT_BINARY_DIR}/tenon.mjs share/web COPYONLY)
tenon_package_file(tenon.d.mts share/web COPYONLY)
