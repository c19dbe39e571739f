#pragma once

#include "runtime/OwnedOutput.h"
#include "runtime/Seeds.h"

namespace tenon::runtime {

class State;

/// Set from any thread or a signal handler, to end a run.
using CancelFlag = std::atomic<int32_t>;

/// Asked now and then, on the run's own thread, by a loop that takes long. Nonzero ends the run.
struct StopRequest {
  int32_t (*ask)(void *user) = nullptr;
  void *user = nullptr;
};

/// What it points to must outlive the run.
struct RunOptions {
  OwnedOutputs *owned = nullptr; ///< if it has all outputs, the run need be given none
  std::optional<Seed> seed;      ///< in place of the module's next
  const CancelFlag *cancel = nullptr;
  StopRequest stop;
  State *state = nullptr;  ///< which the caller has locked
  bool keepsState = false; ///< leaves the state as it was, so that the run can be repeated
};

} // namespace tenon::runtime
