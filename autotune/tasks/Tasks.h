// A model as the tuner sees it: its graphs before any layout is chosen, and their distinct kernels.
#pragma once

#include "autotune/tasks/ExtractedKernel.h"
#include "compiler/Compilation.h"
#include "schedules/Algorithm.h"

#include <deque>

namespace tenon::autotune {

/// The kernels that share a key and a target, and so get one schedule.
struct Task {
  std::string key;
  const Target &target;
  SmallVector<Operation *> kernels;
  Schedule defaultSchedule;
  ExtractedKernel extracted;
  bool hasFixedLayout; ///< its users dictate its result's layout, whatever it prefers
  int64_t coldBytes;   ///< of all the graph's weights, which evict its own between runs

  Workload workload() const { return {kernels.front(), target}; }
};

/// The share of a matmul's weight that `schedule` stores: 1 unless it is a sparse schedule.
double storedShareOf(Operation *kernel, const Schedule &schedule);

/// The model at one size, for one target.
struct Graph {
  mlir::OwningOpRef<mlir::ModuleOp> module;
  const Target &target;

  FuncOp function() const { return *module.get().getOps<FuncOp>().begin(); }

  /// A copy to lower. It borrows the weights.
  mlir::OwningOpRef<FuncOp> clone(mlir::IRMapping &mapping) const;
};

class Model {
public:
  /// If the options list several sizes, it keeps those that `inputs` fit.
  static Expected<std::unique_ptr<Model>>
  load(const ModelSource &source, const CompileOptions &options,
       const std::map<std::string, ConstantInput> &inputs = {});

  CompileOptions options;
  Compilation compilation{options};
  std::vector<Target> targets;
  std::deque<Graph> graphs;
  std::deque<Task> tasks; ///< in the order of their first kernels

private:
  explicit Model(CompileOptions options) : options(std::move(options)) {}
  Error addGraph(mlir::OwningOpRef<mlir::ModuleOp> module, const Target &target);
};

} // namespace tenon::autotune
