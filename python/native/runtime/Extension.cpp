#include "python/native/ForkBarrier.h"
#include "python/native/runtime/Bindings.h"
#include "python/native/runtime/Dlpack.h"
#include "runtime/DeviceList.h"
#include "runtime/Error.h"
#include "runtime/system/Fork.h"
#include "runtime/system/ThreadLimit.h"

#include <sys/mman.h>

namespace tenon::python {

static void raise(const runtime::Error &error) {
  if (error.status == TENON_STOPPED && PyErr_Occurred())
    return; // a signal's handler raised it
  bool ours = error.status == TENON_DEVICE_ERROR || error.status == TENON_SYSTEM_ERROR ||
              error.status == TENON_STOPPED;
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

/// Python's own `os.memfd_create` is missing from builds for an older glibc, such as conda-forge's.
static int createMemoryFile() {
  int descriptor = memfd_create("tenon", MFD_CLOEXEC);
  if (descriptor < 0)
    runtime::failWithErrno(TENON_SYSTEM_ERROR, "cannot create a file in memory");
  return descriptor;
}

PYBIND11_MODULE(_runtime, extension) {
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(std::move(thrown));
    } catch (...) {
      raiseCurrentError();
    }
  });

  ForkBarrier::install();
  runtime::forkCount(); // registers its handler now, and not while a fork waits at the barrier

  bindOutputs(extension);
  bindDeviceArray(extension);
  py::object moduleType = bindModule(extension);
  bindState(extension);
  bindJobs(extension);
  bindTiming(extension, moduleType);
  bindReference(extension);
  extension.def("from_dlpack", fromDlpack);
  extension.def("create_memory_file", createMemoryFile);
  extension.def("available_threads", runtime::availableThreads);
  extension.def("devices", runtime::devicesJson);
}

} // namespace tenon::python
