// Releases Python's global interpreter lock, in a way that survives the interpreter's exit.
#pragma once

#include <Python.h>

#include <exception>
#include <unistd.h>

namespace tenon::python {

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

} // namespace tenon::python
