#include "compiler/FunctionPass.h"

#include "ir/support/Invariant.h"

#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"

namespace tenon {

void FunctionPass::getDependentDialects(mlir::DialectRegistry &registry) const {
  registry.insert<TenonDialect>();
}

void FunctionPass::runOnOperation() {
  FuncOp function = getOperation();
  if (function.isExternal())
    return;
  auto step = isDisabled(entry_, context_.options) ? entry_.fallback : entry_.run;
  // A bug is caught here, since the pass manager's frames cannot be unwound.
  Error error = catchBugs([&] {
    return runInterruptibly(context_.shouldStop, [&](ShouldStop shouldStop) {
      return step({function, context_.target, context_.options, shouldStop});
    });
  });
  if (!error)
    return;
  context_.onFailure(function, std::move(error));
  signalPassFailure();
}

std::unique_ptr<mlir::Pass> FunctionPass::clonePass() const {
  return std::make_unique<FunctionPass>(entry_, context_);
}

void registerPasses(const PassContext &context) {
  for (const Pass &pass : llvm::concat<const Pass>(graphPasses(), loweringPasses())) {
    auto create = [&pass, &context] { return std::make_unique<FunctionPass>(pass, context); };
    mlir::registerPass(create);
    if (StringRef former = formerNameOf(pass); !former.empty())
      mlir::PassPipelineRegistration<>(
          former, ("The former name of --" + pass.name).str(),
          [create](mlir::OpPassManager &manager) { manager.addPass(create()); });
  }
}

} // namespace tenon
