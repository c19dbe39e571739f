// A model as the tuner sees it: its graphs before any layout is chosen, and their distinct kernels.
#pragma once

#include "autotune/tasks/ExtractedKernel.h"
#include "compiler/Compilation.h"
#include "schedules/Algorithm.h"

#include <deque>

namespace tenon::autotune {

/// The kernels that share a key and a target, and so a record.
struct Task {
  std::string key;
  const Target &target;
  SmallVector<Operation *> kernels;
  Schedule defaultSchedule;
  Excerpt excerpt;
  bool hasFixedLayout; ///< its users decide the layout of its result, whatever it wishes
  int64_t coldBytes;   ///< of the weights that a run of its graph reads

  Workload workload() const { return {kernels.front(), target}; }
};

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
  /// Of several sizes, it keeps those that `inputs` fit.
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
