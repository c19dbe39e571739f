#include "ir/support/Interruption.h"

namespace tenon {

Error runInterruptibly(ShouldStop shouldStop, llvm::function_ref<Error(ShouldStop)> step) {
  bool isStopped = false;
  auto ask = [&] { return isStopped = isStopped || shouldStop(); };
  Error error = ask() ? Error::success() : step(ask);
  if (!isStopped)
    return error;
  llvm::consumeError(std::move(error));
  return fail(Fault::Interrupted, "interrupted");
}

} // namespace tenon
