// Runs the compiler without the GIL, and keeps Python's exceptions out of its frames. The
// interpreter's exit stops other threads' calls, and a fork waits for their next callbacks.
#pragma once

#include "compiler/Options.h"
#include "ir/support/Error.h"
#include "python/native/compiler/Bindings.h"

#include "llvm/ADT/STLFunctionalExtras.h"

#include <exception>
#include <thread>

namespace tenon::python {

class LongCall {
public:
  /// Calls `work` without the GIL. Raises what a callback raised, or else the error that `work`
  /// returned: as InputError if the caller is at fault, and otherwise as TenonError.
  void run(llvm::function_ref<Error()> work);

  /// From any thread, during `run`: answers Ctrl-C and the interpreter's exit, then calls `body`
  /// with the GIL. Returns false once any of these has raised, and the work should then stop.
  bool callBack(llvm::function_ref<void()> body);

  /// Reports to `callback`, which may be None, through `callBack`. It must outlive `run`.
  Progress progress(py::handle callback);

  /// The innermost one whose `run` this thread is in.
  static LongCall &current();

private:
  bool callWithGil(llvm::function_ref<void()> body);

  const std::thread::id caller = std::this_thread::get_id();
  std::exception_ptr raised; ///< guarded by the GIL
};

} // namespace tenon::python
