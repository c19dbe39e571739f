#include "python/native/compiler/LongCall.h"

namespace tenon::python {

[[noreturn]] static void raise(Fault fault, std::string text) {
  if (fault == Fault::Bug)
    text = "internal error (a bug in Tenon): " + text;
  bool callersFault = fault == Fault::BadInput || fault == Fault::IllegalSchedule;
  py::object type =
      py::module_::import("tenon.errors").attr(callersFault ? "InputError" : "TenonError");
  // A damaged model's names need not be UTF-8.
  py::set_error(type, py::bytes(text).attr("decode")("utf-8", "backslashreplace"));
  throw py::error_already_set();
}

void LongCall::run(llvm::function_ref<Error()> work) {
  std::optional<Fault> fault;
  std::string text;
  {
    py::gil_scoped_release released;
    llvm::handleAllErrors(work(), [&](const llvm::ErrorInfoBase &error) {
      fault = error.isA<Failure>() ? static_cast<const Failure &>(error).fault : Fault::Bug;
      text += (text.empty() ? "" : "\n") + error.message();
    });
  }
  if (raised)
    std::rethrow_exception(raised);
  if (fault)
    raise(*fault, std::move(text));
}

bool LongCall::callBack(llvm::function_ref<void()> body) {
  py::gil_scoped_acquire held;
  if (raised)
    return false;
  try {
    if (PyErr_CheckSignals() != 0)
      throw py::error_already_set();
    body();
    return true;
  } catch (...) {
    raised = std::current_exception();
    return false;
  }
}

Progress LongCall::progress(py::handle callback) {
  return [this, callback](std::string_view stage, int64_t done, int64_t total) {
    return callBack([&] {
      if (!callback.is_none())
        callback(stage, done, total);
    });
  };
}

} // namespace tenon::python
