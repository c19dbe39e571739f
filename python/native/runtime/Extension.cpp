#include "python/native/runtime/Bindings.h"
#include "runtime/DeviceList.h"
#include "runtime/Error.h"
#include "runtime/system/ThreadLimit.h"

namespace tenon::python {

static void raise(const runtime::Error &error) {
  if (error.status == TENON_STOPPED && PyErr_Occurred())
    return; // a signal's handler raised it
  bool ours = error.status == TENON_DEVICE_ERROR || error.status == TENON_SYSTEM_ERROR;
  py::object type = py::module_::import("tenon.errors").attr(ours ? "TenonError" : "InputError");
  std::string_view text = error.what();
  py::set_error(type, checked(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace")));
}

void raiseCurrentError() {
  try {
    throw;
  } catch (py::error_already_set &error) {
    error.restore();
  } catch (const py::builtin_exception &error) {
    error.set_error();
  } catch (...) {
    raise(runtime::currentError());
  }
}

PYBIND11_MODULE(_runtime, extension) {
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(std::move(thrown));
    } catch (...) {
      raiseCurrentError();
    }
  });

  bindOutputs(extension);
  bindDeviceArray(extension);
  py::object moduleType = bindModule(extension);
  bindJobs(extension);
  bindTiming(extension, moduleType);
  extension.def("available_threads", runtime::availableThreads);
  extension.def("devices", runtime::devicesJson);
}

} // namespace tenon::python
