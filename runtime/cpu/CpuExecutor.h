// Calls a module's entry point, one run at a time, and gives it the memory that it asks for.
#pragma once

#include "runtime/cpu/CpuProgram.h"
#include "runtime/cpu/SettledSizes.h"

namespace tenon::runtime {

class CpuExecutor final : public Executor, TenonMemory {
public:
  explicit CpuExecutor(const CpuProgram &program);

  void run(Run &run, Recording *recording) override;
  bool runIfPlain(Tensors inputs, Tensors outputs) override;

private:
  template <auto method, typename... Arguments>
  static void *serve(TenonMemory *memory, Arguments... arguments) noexcept;
  void *placeOutput(int32_t index, const int64_t *shape);
  void *updateState(int32_t index, const int64_t *shape, int64_t begin, int64_t end);
  void *growArena(int32_t arena, int64_t bytes, int64_t kept);
  void *growScratch(int64_t bytes);

  void allowPlainRuns();
  void bind();
  char *copyFor(size_t slot, size_t bytes);

  // These return what the entry point does.
  int32_t call(TenonHost *host);
  int32_t callOnPool();
  int32_t callRecorded(Recording &recording);

  const CpuProgram &program;
  Workspace workspace;
  std::vector<void *> addresses;    ///< of the inputs, then of the outputs
  std::vector<GrowingPages> copies; ///< likewise; made for a tensor when it first needs one
  void **results;                   ///< where the outputs begin in `addresses`

  TenonCall arguments; ///< of the entry point

  // Of the latest run.
  Run *current = nullptr;
  const Variant *variant = nullptr;
  CpuProgram::Entry entry;

  // For repeating that run with nothing but new addresses. If that cannot be, no tensors match.
  size_t inputCount = SIZE_MAX, outputCount = SIZE_MAX;
  const TensorSpec *plainInputs = nullptr, *plainOutputs = nullptr;
  std::optional<SettledSizes> settled; ///< of a module with open sizes
};

} // namespace tenon::runtime
