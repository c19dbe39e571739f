// Compiles candidates: single kernels, and the whole model.
#pragma once

#include "autotune/measure/MemoryFile.h"
#include "autotune/tasks/Tasks.h"
#include "compiler/ScheduleSource.h"

namespace tenon::autotune {

struct KernelOrder {
  const Task *task;
  Schedule schedule;
  Layout layout; ///< of the result
};

struct KernelModule {
  MemoryFile::Shared file; ///< null if the compiler refused
  std::string refusal;
};

/// Uses all cores, and has finished with them when it returns. It calls `goOn` on this thread.
Expected<std::vector<KernelModule>> buildKernels(ArrayRef<KernelOrder> orders,
                                                 function_ref<Error()> goOn);

/// Seeded inputs for the modules of `task`.
Expected<MemoryFile::Shared> buildInputs(const Task &task, mlir::MLIRContext &context);

struct ModelModule {
  MemoryFile::Shared file;
  std::vector<std::string> keys; ///< of each step
};

Expected<ModelModule> buildModel(Model &model, const Graph &graph, ScheduleSource &schedules,
                                 function_ref<Error()> goOn);

} // namespace tenon::autotune
