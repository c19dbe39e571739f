# Installs the licences of the libraries that a wheel holds, each in licenses/<package>.
set(conda_packages dlpack gcc-libs opencl-headers xxhash)
set(python_packages pybind11)
if(TENON_COMPILER)
  list(APPEND conda_packages libprotobuf libxgboost lld llvmdev mlir nlohmann_json zlib zstd-static)
  list(APPEND python_packages onnx)
endif()

foreach(package ${conda_packages})
  install(DIRECTORY ${TENON_CONDA}/share/licenses/${package} DESTINATION licenses
    COMPONENT python EXCLUDE_FROM_ALL)
endforeach()

find_package(Python REQUIRED COMPONENTS Interpreter)
foreach(package ${python_packages})
  execute_process(COMMAND ${Python_EXECUTABLE} -c "from importlib.metadata import files
print(*(it.locate() for it in files('${package}') if 'licenses' in it.parts), sep=';', end='')"
    OUTPUT_VARIABLE texts COMMAND_ERROR_IS_FATAL ANY)
  install(FILES ${texts} DESTINATION licenses/${package} COMPONENT python EXCLUDE_FROM_ALL)
endforeach()
