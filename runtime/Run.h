// One run, as every device sees it: its checked tensors, and the part of serving a host program
// that is the same everywhere. A context uses the same object for all its runs.
#pragma once

#include "runtime/ModuleAbi.h"
#include "runtime/RunOptions.h"

#include <exception>

namespace tenon::runtime {

class Module;

struct Operand {
  const TensorSpec *spec;
  TenonTensor tensor;
  size_t bytes; ///< 0 for an owned output until it is settled, and for one of the state
};

class Run {
public:
  explicit Run(Module &module);

  /// Fails unless the tensors suit a variant and the device, and no two outputs overlap.
  void prepare(Tensors given, Tensors wanted, const RunOptions &runOptions);

  bool owns(size_t output) const {
    return output >= variant->outputs.size() || (options.owned && (*options.owned)[output]);
  }
  /// Called once the host program knows an output's shape. It checks the caller's tensor against
  /// that shape, or allocates an output that the runtime owns.
  const Operand &settle(size_t output, const int64_t *extents);
  /// The same for an output of the state that stays in place, as TenonMemory::update.
  const Operand &update(size_t output, const int64_t *extents, int64_t begin, int64_t end);

  /// Fills in the fields of `call` that say what sizes there are, and when to stop.
  void describeTo(TenonCall &call) const;

  /// An exception cannot pass through a host program, so what that calls goes through here. Returns
  /// whether `work` succeeded; if not, `conclude` reports why.
  template <typename Work>
  bool attempt(Work work) noexcept {
    try {
      work();
      return true;
    } catch (const std::exception &) {
      error = std::current_exception();
      return false;
    }
  }

  /// For each trip of a loop.
  bool shouldStop();

  /// Fails unless the host program's `status` is 0.
  void conclude(int32_t status, const TenonMemory &memory) {
    if (status) [[unlikely]]
      failWith(status, memory);
  }

  const Variant *variant = nullptr;
  std::vector<Operand> inputs;  ///< and then the state, and the seed if the module takes one
  std::vector<Operand> outputs; ///< and then the state's next values
  MemoryBudget budget;

private:
  Operand check(const TensorSpec &spec, const TenonTensor &tensor, std::string_view role) const;
  void takeOutputs(Tensors wanted);
  void takeState(Tensors given);
  void checkApart() const;
  [[noreturn]] void failWith(int32_t status, const TenonMemory &memory);

  Module &module;
  const void *deviceMemory; ///< as Program::memory
  RunOptions options;
  Seed seed{};
  std::vector<const int64_t *> shapes;
  std::exception_ptr error;
  int64_t nextQuestion = 0; ///< when to ask whether to stop; 0 before the first trip
};

} // namespace tenon::runtime
