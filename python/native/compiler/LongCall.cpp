#include "python/native/compiler/LongCall.h"

#include "python/native/ForkBarrier.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/SaveAndRestore.h"

namespace tenon::python {
namespace {

using namespace std::chrono_literals;

/// How long the interpreter's exit waits for a call, which may be stuck in a user's callback.
constexpr auto exitPatience = 10s;

/// The threads inside `LongCall::run`, once for each call. Guarded by the GIL.
std::vector<std::thread::id> &callers() {
  static auto &threads = *new std::vector<std::thread::id>;
  return threads;
}

/// The thread that is ending the interpreter, if one is. Guarded by the GIL.
std::optional<std::thread::id> exitingThread;

thread_local LongCall *currentCall = nullptr;

void raiseIfExiting() {
  if (!exitingThread || *exitingThread == std::this_thread::get_id())
    return;
  PyErr_SetNone(PyExc_SystemExit); // ends a thread quietly
  throw py::error_already_set();
}

/// LLVM's static objects are destroyed at exit, so no thread may be compiling by then.
void stopOtherThreads() {
  exitingThread = std::this_thread::get_id();
  auto deadline = std::chrono::steady_clock::now() + exitPatience;
  while (!callers().empty() && std::chrono::steady_clock::now() < deadline)
    withoutGil([] { std::this_thread::sleep_for(1ms); });
}

void forgetOtherThreads() {
  std::erase_if(callers(), [](std::thread::id id) { return id != std::this_thread::get_id(); });
}

[[noreturn]] void raise(Fault fault, std::string text) {
  if (fault == Fault::Bug)
    text = "internal error (a bug in Tenon): " + text;
  bool callersFault = fault == Fault::BadInput || fault == Fault::IllegalSchedule;
  py::object type =
      py::module_::import("tenon.errors").attr(callersFault ? "InputError" : "TenonError");
  py::set_error(type, toText(text));
  throw py::error_already_set();
}

} // namespace

void LongCall::run(llvm::function_ref<Error()> work) {
  raiseIfExiting();
  callers().push_back(caller);
  llvm::scope_exit unregister([&] { callers().erase(llvm::find(callers(), caller)); });
  llvm::SaveAndRestore inside(currentCall, this);

  std::optional<Fault> fault;
  std::string text;
  withoutGilOrForks([&] {
    llvm::handleAllErrors(work(), [&](const llvm::ErrorInfoBase &error) {
      fault = error.isA<Failure>() ? static_cast<const Failure &>(error).fault : Fault::Bug;
      text += (text.empty() ? "" : "\n") + error.message();
    });
  });
  if (raised)
    std::rethrow_exception(raised);
  if (fault)
    raise(*fault, std::move(text));
}

LongCall &LongCall::current() { return *currentCall; }

bool LongCall::callBack(llvm::function_ref<void()> body) {
  // The compiler holds no lock when it calls back, so a fork may happen here.
  bool isCaller = std::this_thread::get_id() == caller;
  if (isCaller)
    ForkBarrier::leave();
  try {
    PyGILState_STATE state = PyGILState_Ensure();
    bool goesOn = callWithGil(body);
    if (isCaller)
      ForkBarrier::enter();
    PyGILState_Release(state);
    return goesOn;
  } catch (...) {
    sleepForEver();
  }
}

bool LongCall::callWithGil(llvm::function_ref<void()> body) {
  if (raised)
    return false;
  try {
    raiseIfExiting();
    if (PyErr_CheckSignals() != 0)
      throw py::error_already_set();
    body();
    return true;
  } catch (const std::exception &) {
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

void bindLongCalls(py::module_ &module) {
  module.def("stop_other_threads", stopOtherThreads);
  ForkBarrier::install();
  pthread_atfork(nullptr, nullptr, forgetOtherThreads);
}

} // namespace tenon::python
