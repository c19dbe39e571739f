# Builds with the compilers and libraries that scripts/toolchain installs in TENON_CONDA, and with
# none of the system's.
set(CMAKE_C_COMPILER ${TENON_CONDA}/bin/clang CACHE FILEPATH "")
set(CMAKE_CXX_COMPILER ${TENON_CONDA}/bin/clang++ CACHE FILEPATH "")
set(CMAKE_CXX_FLAGS_INIT "-ffunction-sections -fdata-sections")
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "-fuse-ld=lld -pthread -Wl,--gc-sections,--icf=safe")
endforeach()
list(PREPEND CMAKE_PREFIX_PATH ${TENON_CONDA}/xgboost/xgboost ${TENON_CONDA})
set(CMAKE_FIND_USE_CMAKE_SYSTEM_PATH OFF)

# What is installed has its own libstdc++, since the system's may be too old. Clang's default
# configuration would also make it look for libraries in the toolchain's folder.
set(TENON_PORTABLE_LINK_OPTIONS -static-libstdc++ LINKER:--exclude-libs,ALL
  --no-default-config --sysroot=${TENON_CONDA}/x86_64-conda-linux-gnu/sysroot)
