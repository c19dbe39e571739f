#include "python/native/compiler/Bindings.h"

PYBIND11_MODULE(_compiler, module) {
  tenon::python::bindLongCalls(module);
  tenon::python::bindOptions(module);
  tenon::python::bindCompile(module);
  tenon::python::bindTune(module);
}
