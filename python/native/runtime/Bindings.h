// The parts of tenon._runtime. python/tenon/_runtime.pyi describes what they add up to.
#pragma once

#include "python/native/Gil.h"

#include <pybind11/pybind11.h>

namespace tenon::python {

namespace py = pybind11;

void bindOutputs(py::module_ &extension);
void bindDeviceArray(py::module_ &extension);
py::object bindModule(py::module_ &extension);
void bindState(py::module_ &extension);
void bindJobs(py::module_ &extension);
void bindTiming(py::module_ &extension, py::handle moduleType);
void bindReference(py::module_ &extension);

/// As `run` takes them: `inputs` and `out` are mappings, sequences or lone arrays, `keep` names
/// outputs, `seed` is an integer, and `state` a State. All but `inputs` may be None.
struct RunArguments {
  py::handle inputs, out = Py_None, keep = Py_None, seed = Py_None, state = Py_None;
};

/// Module.run_async.
py::object submit(py::handle module, const RunArguments &arguments);

/// Sets Python's error from the exception being handled.
void raiseCurrentError();

/// For functions that Python calls directly, since pybind11's dispatch takes longer than a small
/// model does.
template <typename Body>
PyObject *guard(Body body) {
  try {
    return body().release().ptr();
  } catch (const std::exception &) {
    raiseCurrentError();
    return nullptr;
  }
}

inline py::object checked(PyObject *result) {
  if (!result)
    throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

template <typename Function, typename... Extras>
void addMethod(py::handle type, const char *name, Function function, const Extras &...extras) {
  // pybind11 takes these two names for constructors of a class of its own.
  bool constructs =
      std::string_view(name) == "__init__" || std::string_view(name) == "__setstate__";
  type.attr(name) = py::cpp_function(function, py::name(constructs ? "initialize" : name),
                                     py::is_method(type), extras...);
}

} // namespace tenon::python
