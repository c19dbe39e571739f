# Picks the compilers. TENON_TOOLCHAIN means what it does in scripts/environment, which a build by pip
# does not pass through.
if(NOT DEFINED CMAKE_CXX_COMPILER AND NOT CMAKE_TOOLCHAIN_FILE)
  set(conda $ENV{HOME}/.cache/tenon/toolchain)
  if(NOT "$ENV{XDG_CACHE_HOME}" STREQUAL "")
    set(conda $ENV{XDG_CACHE_HOME}/tenon/toolchain)
  endif()
  find_program(system_mlir mlir-tblgen HINTS /usr/lib/llvm-22/bin NO_CACHE)
  if("$ENV{TENON_TOOLCHAIN}" STREQUAL "conda" OR (NOT DEFINED ENV{TENON_TOOLCHAIN}
      AND NOT system_mlir AND NOT MLIR_DIR AND NOT DEFINED ENV{CXX} AND EXISTS ${conda}))
    set(TENON_CONDA ${conda} CACHE PATH "The conda-forge environment to build with")
  endif()
endif()

# With a precompiled header, clang 22, lld and ccache rebuild a file that includes MLIR ten times
# faster than the system's defaults.
if(TENON_CONDA)
  include(${CMAKE_CURRENT_LIST_DIR}/Conda.cmake)
elseif(NOT DEFINED CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX})
  find_program(TENON_CLANG clang-22)
  find_program(TENON_CLANGXX clang++-22)
  find_program(TENON_LLD ld.lld-22)
  if(TENON_CLANG AND TENON_CLANGXX)
    set(CMAKE_C_COMPILER ${TENON_CLANG} CACHE FILEPATH "")
    set(CMAKE_CXX_COMPILER ${TENON_CLANGXX} CACHE FILEPATH "")
    if(TENON_LLD)
      foreach(kind EXE SHARED MODULE)
        set(CMAKE_${kind}_LINKER_FLAGS_INIT -fuse-ld=lld)
      endforeach()
    endif()
  endif()
endif()

find_program(TENON_CCACHE ccache)
if(TENON_CCACHE AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env
      CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
      ${TENON_CCACHE})
endif()

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE -O2 CACHE STRING "")
