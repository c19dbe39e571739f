// Builds candidates, times them against their task's default, and checks their outputs.
#pragma once

#include "autotune/Session.h"
#include "autotune/measure/Builder.h"

namespace tenon::autotune {

/// Candidates of one task, which one process times in alternation with the default.
struct Batch {
  /// It is to be measured for `seconds`.
  Batch(TaskState &state, std::vector<Record> records, double seconds);

  TaskState *state;
  std::vector<Record> records; ///< one for each candidate
  Request request;
  std::vector<KernelModule> modules; ///< one for each candidate, once they are built
};

/// Builds all the candidates at once, and the defaults of tasks that have had no batch before.
Error buildBatches(Session &session, llvm::MutableArrayRef<Batch> batches);

/// Fills in the outcome of each built batch's records, and then calls `finished` for it. Those that
/// the phase has no time for are left out.
Error timeBatches(Session &session, llvm::MutableArrayRef<Batch> batches,
                  function_ref<Error(Batch &)> finished);

} // namespace tenon::autotune
