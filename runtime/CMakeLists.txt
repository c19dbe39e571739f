find_package(Threads REQUIRED)
# All that the runtime takes from others is in headers, so a cross build needs only libstdc++.
find_package(nlohmann_json 3 REQUIRED)
find_path(TENON_XXHASH_INCLUDE xxhash.h REQUIRED NO_CMAKE_FIND_ROOT_PATH)
find_path(TENON_OPENCL_INCLUDE CL/cl.h REQUIRED NO_CMAKE_FIND_ROOT_PATH)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(tenon_runtime_objects OBJECT ${sources})
target_include_directories(tenon_runtime_objects PUBLIC ${PROJECT_SOURCE_DIR} include)
target_include_directories(tenon_runtime_objects SYSTEM PRIVATE
  ${TENON_XXHASH_INCLUDE} ${TENON_OPENCL_INCLUDE})
target_link_libraries(tenon_runtime_objects PRIVATE nlohmann_json::nlohmann_json)
target_compile_options(tenon_runtime_objects PRIVATE -ffunction-sections -fdata-sections)
set_target_properties(tenon_runtime_objects PROPERTIES
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
# JSON, loading and error messages are most of the code, and none of a run's time.
set_source_files_properties(DeviceList.cpp Failures.cpp MemoryBudget.cpp ShapeMismatch.cpp State.cpp
  api/Jobs.cpp api/Loading.cpp api/States.cpp api/Timing.cpp file/Manifest.cpp format1/Format1.cpp
  opencl/CommandBuffer.cpp opencl/Connection.cpp opencl/Discovery.cpp opencl/HostCode.cpp
  opencl/OpenClProgram.cpp opencl/Probe.cpp opencl/ProgramCache.cpp opencl/Segments.cpp
  opencl/Transfers.cpp system/Cgroups.cpp
  system/MemoryLimit.cpp timing/ProfileJson.cpp
  PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)

# For Tenon's own programs, extensions and tests, which may also use the C++ classes behind the ABI.
add_library(tenon_runtime_static STATIC $<TARGET_OBJECTS:tenon_runtime_objects>)
target_include_directories(tenon_runtime_static INTERFACE ${PROJECT_SOURCE_DIR} include)
target_link_libraries(tenon_runtime_static INTERFACE Threads::Threads ${CMAKE_DL_LIBS})

add_library(tenon_runtime SHARED $<TARGET_OBJECTS:tenon_runtime_objects>)
add_library(Tenon::runtime ALIAS tenon_runtime)
target_include_directories(tenon_runtime INTERFACE include)
target_link_libraries(tenon_runtime PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
# A thread that drops the last reference to a module is still in our code for a moment: nodelete.
target_link_options(tenon_runtime PRIVATE LINKER:--gc-sections LINKER:-z,nodelete
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/package/Exports.map ${TENON_PORTABLE_LINK_OPTIONS})

# The build tree is laid out as an installation is, inside the Python package, so the same
# relocatable files serve the build tree, a prefix and a wheel. A wheel cannot hold symbolic links,
# so the library has one name.
set(stage ${PROJECT_BINARY_DIR}/python/tenon)
set_target_properties(tenon_runtime PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${stage}/lib)
install(TARGETS tenon_runtime LIBRARY DESTINATION lib)

function(tenon_package_file source folder)
  cmake_path(GET source FILENAME name)
  configure_file(${source} ${stage}/${folder}/${name} ${ARGN})
  install(FILES ${stage}/${folder}/${name} DESTINATION ${folder})
endfunction()

include(CMakePackageConfigHelpers)
write_basic_package_version_file(TenonConfigVersion.cmake COMPATIBILITY SameMajorVersion)
tenon_package_file(${CMAKE_CURRENT_BINARY_DIR}/TenonConfigVersion.cmake lib/cmake/Tenon COPYONLY)
file(GLOB package_scripts CONFIGURE_DEPENDS package/*.cmake)
foreach(script ${package_scripts})
  tenon_package_file(${script} lib/cmake/Tenon COPYONLY)
endforeach()
tenon_package_file(package/tenon.pc lib/pkgconfig @ONLY)
tenon_package_file(include/tenon/runtime.h include/tenon COPYONLY)
tenon_package_file(include/tenon/runtime.hpp include/tenon COPYONLY)

# What `tenon compile` writes beside a static library, and beside a WebAssembly module.
add_subdirectory(static)
add_subdirectory(web)
