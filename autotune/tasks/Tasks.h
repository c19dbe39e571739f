// A model as the tuner sees it: its graphs before any layout is chosen, and their distinct kernels.
#pragma once

#include "autotune/measure/Inputs.h"
#include "autotune/tasks/ExtractedKernel.h"
#include "compiler/Compilation.h"
#include "compiler/Pins.h"
#include "ir/ControlFlow.h"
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

  std::vector<Sizes> sizes; ///< at which it is measured
  int64_t launches = 0;     ///< of all its kernels, that one run of the model is expected to make

  Workload workload() const { return {kernels.front(), target}; }
};

/// The share of a matmul's weight that `schedule` stores: 1 unless it is a sparse schedule.
double storedShareOf(Operation *kernel, const Schedule &schedule);

/// The model at one size, for one target.
struct Graph {
  mlir::OwningOpRef<mlir::ModuleOp> module;
  const Target &target;
  std::vector<Sizes> sizes; ///< at which it is measured

  FuncOp function() const { return modelFunctionOf(module.get()); }

  /// A copy to lower. It borrows the weights.
  mlir::OwningOpRef<mlir::ModuleOp> clone(mlir::IRMapping &mapping) const;
};

class Model {
public:
  /// If the options list several sizes, it keeps those that `inputs` fit.
  static Expected<std::unique_ptr<Model>>
  load(const ModelSource &source, const CompileOptions &options, const Inputs &inputs = {});

  CompileOptions options;
  Compilation compilation{options};
  std::vector<Target> targets;
  std::deque<Graph> graphs;
  std::deque<Task> tasks; ///< in the order of their first kernels

private:
  explicit Model(CompileOptions options) : options(std::move(options)) {}
  Error addGraph(mlir::OwningOpRef<mlir::ModuleOp> module, const Target &target,
                 const Inputs &inputs);
  void addKernel(Operation *kernel, const Graph &graph, function_ref<Layout(Value)> defaultLayout,
                 int64_t coldBytes);

  PinCheck pins_{options};
};

} // namespace tenon::autotune
