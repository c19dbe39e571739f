// Compiles candidates: single kernels, and the whole model.
#pragma once

#include "autotune/measure/MemoryFile.h"
#include "autotune/tasks/Tasks.h"
#include "compiler/ScheduleSource.h"

namespace tenon::autotune {

struct KernelBuild {
  const Task *task;
  Schedule schedule;
  Layout layout; ///< of the result
};

struct KernelModule {
  MemoryFile::Shared file; ///< null if the compiler refused
  std::string refusal;
};

/// Uses all cores, and has finished with them when it returns. It asks `shouldStop` on this thread,
/// and if that is true, the modules are incomplete.
Expected<std::vector<KernelModule>> buildKernels(ArrayRef<KernelBuild> builds,
                                                 ShouldStop shouldStop);

/// Seeded inputs for the modules of `task`.
Expected<MemoryFile::Shared> buildInputs(const Task &task, mlir::MLIRContext &context);

struct ModelModule {
  MemoryFile::Shared file;
  std::vector<std::string> keys;               ///< of each step
  std::vector<std::vector<std::string>> nodes; ///< that each step computes
  std::vector<int64_t> launches;               ///< that a run is expected to make of each step
};

/// Nothing, if it was stopped.
Expected<std::optional<ModelModule>> buildModel(Model &model, const Graph &graph,
                                                ScheduleSource &schedules, ShouldStop shouldStop);

} // namespace tenon::autotune
