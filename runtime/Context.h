// Runs a module, one run at a time.
#pragma once

#include "runtime/Module.h"
#include "runtime/Run.h"

namespace tenon::runtime {

class Context {
public:
  /// `module` must outlive this.
  explicit Context(Module &module);

  /// Checks the tensors, runs, and charges this thread's open timers.
  void run(Tensors inputs, Tensors outputs) {
    if (!runIfPlain(inputs, outputs)) [[unlikely]]
      run(inputs, outputs, RunOptions());
  }
  void run(Tensors inputs, Tensors outputs, const RunOptions &options);

  /// Charges the timers that `ticket` names instead.
  void run(Tensors inputs, Tensors outputs, Timers::Ticket ticket, const RunOptions &options);
  void run(Tensors inputs, Tensors outputs, Timers::Ticket ticket, Recording &recording,
           const RunOptions &options = {});

  /// As Executor::runIfPlain. No option would change such a run.
  bool runIfPlain(Tensors inputs, Tensors outputs) {
    return !module.timers.anyOpen() && executor->runIfPlain(inputs, outputs);
  }

  Module &module;

private:
  void execute(Tensors inputs, Tensors outputs, const RunOptions &options, Recording *recording);

  std::unique_ptr<Executor> executor;
  Run current;
};

} // namespace tenon::runtime
