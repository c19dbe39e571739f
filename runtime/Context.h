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
      return run(inputs, outputs, module.timers.ticket());
    executor->run(check(inputs, outputs), inputs, outputs, nullptr);
  }

  /// Charges the timers that `ticket` names instead.
  void run(Tensors inputs, Tensors outputs, Timers::Ticket ticket);
  void run(Tensors inputs, Tensors outputs, Timers::Ticket ticket, Recording &recording);

  Module &module;

private:
  /// Most runs are like the last, so that is all that is tested inline.
  const Variant &check(Tensors inputs, Tensors outputs) {
    if (!arePlain(variant->inputs, inputs) || !arePlain(variant->outputs, outputs)) [[unlikely]]
      checkFully(inputs, outputs);
    if (outputs.size() > 1)
      checkOutputsApart(outputs);
    return *variant;
  }

  static bool arePlain(const std::vector<TensorSpec> &specs, Tensors tensors) {
    const TensorSpec *spec = specs.data();
    if (tensors.size() != specs.size())
      return false;
    for (const TenonTensor &tensor : tensors) {
      if (tensor.type != spec->type.code || !tensor.data || tensor.buffer ||
          !spec->hasShapeOf(tensor))
        return false;
      ++spec;
    }
    return true;
  }

  void checkFully(Tensors inputs, Tensors outputs);
  void checkMemory(const TensorSpec &spec, const TenonTensor &tensor, std::string_view role) const;
  void checkOutputsApart(Tensors outputs) const;

  std::unique_ptr<Executor> executor;
  const Variant *variant; ///< of the last run
};

} // namespace tenon::runtime
