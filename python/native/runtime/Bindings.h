// The parts of tenon._runtime. python/tenon/_runtime.pyi describes what they add up to.
#pragma once

#include <pybind11/pybind11.h>
#include <unistd.h>

namespace tenon::python {

namespace py = pybind11;

void bindOutputs(py::module_ &extension);
void bindDeviceArray(py::module_ &extension);
py::object bindModule(py::module_ &extension);
void bindJobs(py::module_ &extension);
void bindTiming(py::module_ &extension, py::handle moduleType);

/// Module.run_async.
py::object submit(py::handle module, py::handle inputs, py::handle out, py::handle keep);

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

/// Python ends a daemon thread at exit by unwinding it when it next takes the GIL. Our destructors
/// would then touch objects without the GIL, so the thread sleeps until the process is gone.
[[noreturn]] inline void sleepForEver() {
  while (true)
    pause();
}

/// Lets other threads run Python while `work` runs.
template <typename Work>
void withoutGil(Work work) {
  std::exception_ptr error;
  try {
    PyThreadState *thread = PyEval_SaveThread();
    try {
      work();
    } catch (const std::exception &) {
      error = std::current_exception();
    }
    PyEval_RestoreThread(thread);
  } catch (...) {
    sleepForEver();
  }
  if (error)
    std::rethrow_exception(error);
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
