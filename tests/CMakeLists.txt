find_package(GTest REQUIRED)

# Each folder that builds something has a CMakeLists.txt of its own.
file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list_file ${folders})
  cmake_path(GET list_file PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
