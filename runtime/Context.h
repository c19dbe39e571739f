// Runs a module, one run at a time.
#pragma once

#include "runtime/Module.h"

namespace tenon::runtime {

class Context {
public:
  /// `module` must outlive this.
  explicit Context(Module &module);

  /// Checks the tensors, runs, and charges this thread's open timers.
  void run(Tensors inputs, Tensors outputs) {
    if (module.timers.anyOpen()) [[unlikely]]
      run(inputs, outputs, Timers::ticket());
    else if (!executor->runIfPlain(inputs, outputs)) [[unlikely]]
      executor->run(check(inputs, outputs), inputs, outputs, nullptr);
  }

  /// Charges the timers that `ticket` names instead.
  void run(Tensors inputs, Tensors outputs, Timers::Ticket ticket);
  void run(Tensors inputs, Tensors outputs, Timers::Ticket ticket, Recording &recording);

  Module &module;

private:
  const Variant &check(Tensors inputs, Tensors outputs) const;
  void checkMemory(const TensorSpec &spec, const TenonTensor &tensor, std::string_view role) const;

  std::unique_ptr<Executor> executor;
};

} // namespace tenon::runtime
