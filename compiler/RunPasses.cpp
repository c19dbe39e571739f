// Runs passes under MLIR's pass manager, which verifies the IR after each. Ctrl-C arrives through
// the progress reports, and instrumentation adds the dump with its times.
#include "compiler/FunctionPass.h"
#include "ir/ControlFlow.h"

#include "mlir/Pass/PassInstrumentation.h"
#include "mlir/Pass/PassManager.h"

namespace tenon {
namespace {

/// What one run of the pass manager has come to.
struct RunState {
  Compilation &compilation;
  Error error = Error::success();

  void addError(Error added) { error = llvm::joinErrors(std::move(error), std::move(added)); }
};

class FailureInstrumentation : public mlir::PassInstrumentation {
public:
  explicit FailureInstrumentation(RunState &state) : state_(state) {}

  /// A pass that fails gives its own error. Without one, it was the verifier that failed.
  void runAfterPassFailed(mlir::Pass *pass, Operation *) override {
    if (!state_.error)
      state_.addError(state_.compilation.invalidAfter(pass->getName()));
  }

private:
  RunState &state_;
};

class DumpInstrumentation : public mlir::PassInstrumentation {
public:
  explicit DumpInstrumentation(RunState &state) : state_(state) {}

  void runBeforePass(mlir::Pass *, Operation *) override { start_ = Compilation::Clock::now(); }

  void runAfterPass(mlir::Pass *pass, Operation *function) override {
    state_.compilation.noteTime(pass->getName(), start_);
    if (Error error = state_.compilation.dump(pass->getName(), function)) {
      state_.addError(std::move(error));
      signalPassFailure(pass);
    }
  }

private:
  RunState &state_;
  Compilation::Clock::time_point start_;
};

} // namespace

Error runPasses(Compilation &compilation, ArrayRef<Pass> passes, FuncOp function,
                const Target &target) {
  const CompileOptions &options = compilation.options;
  auto enabled = llvm::filter_to_vector(llvm::make_pointer_range(passes), [&](const Pass *pass) {
    return !isDisabled(*pass, options) || pass->fallback;
  });
  int64_t done = 0;
  RunState state{compilation};
  PassContext context{.target = target,
                      .options = options,
                      .shouldStop =
                          [&] {
                            return llvm::errorToBool(
                                compilation.report("optimising", done, std::ssize(enabled)));
                          },
                      .onFailure = [&](FuncOp, Error error) { state.addError(std::move(error)); }};

  // One pass at a time, since a pass may add a function, or drop the last call of one.
  for (const Pass *pass : enabled) {
    auto manager = mlir::PassManager::on<FuncOp>(&compilation.context);
    manager.addPass(std::make_unique<FunctionPass>(*pass, context));
    manager.addInstrumentation(std::make_unique<FailureInstrumentation>(state));
    if (!options.dump.empty())
      manager.addInstrumentation(std::make_unique<DumpInstrumentation>(state));
    for (FuncOp reached : functionsFrom(function)) {
      if (succeeded(manager.run(reached)))
        continue;
      if (!state.error)
        return fail(Fault::Bug, "the pass manager failed before {0} ran", pass->name);
      return std::move(state.error);
    }
    ++done;
  }
  return std::move(state.error);
}

} // namespace tenon
