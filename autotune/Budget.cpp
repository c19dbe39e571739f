#include "autotune/Budget.h"

namespace tenon::autotune {

double Budget::elapsed() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

Error Budget::goOn() {
  isInterrupted_ = isInterrupted_ || !pulse_();
  if (isInterrupted_ || elapsed() >= deadline_)
    return fail(Fault::Interrupted, "interrupted");
  return Error::success();
}

Error Budget::endPhase() {
  deadline_ = 0;
  return goOn();
}

Expected<bool> Budget::spend(double reserve, llvm::function_ref<Error()> phase) {
  deadline_ = std::isfinite(seconds) ? seconds - reserve : HUGE_VAL;
  bool hasFinished = true;
  Error error = goOn();
  if (!error)
    error = phase();
  error = llvm::handleErrors(std::move(error), [&](std::unique_ptr<Failure> failure) -> Error {
    if (failure->fault != Fault::Interrupted || isInterrupted_ || elapsed() < deadline_)
      return Error(std::move(failure));
    hasFinished = false;
    return Error::success();
  });
  deadline_ = HUGE_VAL;
  if (error)
    return error;
  return hasFinished;
}

} // namespace tenon::autotune
