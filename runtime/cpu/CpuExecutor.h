// The arena and the scratch of one run at a time, and the call of a module's entry point.
#pragma once

#include "runtime/cpu/CpuProgram.h"

namespace tenon::runtime {

class CpuExecutor final : public Executor {
public:
  explicit CpuExecutor(const CpuProgram &program);

  void run(const Variant &variant, Tensors inputs, Tensors outputs, Recording *recording) override;
  bool runIfPlain(Tensors inputs, Tensors outputs) override;

private:
  void bind(Tensors inputs, Tensors outputs);
  char *copyFor(size_t slot, size_t bytes);

  // These return what the entry point does.
  int32_t call(TenonHost *host);
  int32_t callOnPool();
  int32_t callRecorded(Recording &recording);
  void check(int32_t failure) const;

  const CpuProgram &program;
  Pages arena, scratch;
  std::vector<void *> addresses; ///< of the inputs, then of the outputs
  std::vector<Pages> copies;     ///< likewise; made for a tensor when it first needs one

  TenonCall arguments; ///< of the entry point; only the host differs between runs

  // Of the latest run. No tensors match before the first.
  const Variant *variant = nullptr;
  CpuProgram::Entry entry;
  size_t inputCount = SIZE_MAX, outputCount = SIZE_MAX;
};

} // namespace tenon::runtime
