tenon_add_extension(_compiler tenon_autotune)
if(TENON_CONDA)
  # CMake takes the toolchain's folder for one of the system's, and would leave it out. It comes
  # second, since it has another build of XGBoost.
  cmake_path(GET TENON_XGBOOST PARENT_PATH xgboost)
  target_link_options(tenon_python_compiler PRIVATE LINKER:-rpath,${xgboost}:${TENON_CONDA}/lib)
endif()
