// Runs passes under MLIR's pass manager, which verifies the IR after each. Instrumentation adds the
// progress reports, through which Ctrl-C arrives, and the dump with its times.
#include "compiler/FunctionPass.h"

#include "mlir/Pass/PassInstrumentation.h"
#include "mlir/Pass/PassManager.h"

namespace tenon {
namespace {

/// What one run of the pass manager has come to.
struct RunState {
  Compilation &compilation;
  int64_t passesDone = 0;
  Error error = Error::success();

  void addError(Error added) { error = llvm::joinErrors(std::move(error), std::move(added)); }
};

class ProgressInstrumentation : public mlir::PassInstrumentation {
public:
  explicit ProgressInstrumentation(RunState &state) : state_(state) {}

  void runAfterPass(mlir::Pass *, Operation *) override { ++state_.passesDone; }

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
  auto manager = mlir::PassManager::on<FuncOp>(&compilation.context);
  RunState state{compilation};
  PassContext context{.target = target,
                      .options = options,
                      .shouldStop =
                          [&] {
                            auto total = static_cast<int64_t>(manager.size());
                            return llvm::errorToBool(
                                compilation.report("optimising", state.passesDone, total));
                          },
                      .onFailure = [&](FuncOp, Error error) { state.addError(std::move(error)); }};

  for (const Pass &pass : passes)
    if (!isDisabled(pass, options) || pass.fallback)
      manager.addPass(std::make_unique<FunctionPass>(pass, context));
  manager.addInstrumentation(std::make_unique<ProgressInstrumentation>(state));
  if (!options.dump.empty())
    manager.addInstrumentation(std::make_unique<DumpInstrumentation>(state));

  if (failed(manager.run(function)) && !state.error)
    return fail(Fault::Bug, "the pass manager failed before any pass ran");
  return std::move(state.error);
}

} // namespace tenon
