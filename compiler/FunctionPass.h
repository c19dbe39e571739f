// A pass of the pipeline as MLIR's pass manager sees it.
#pragma once

#include "compiler/Pipeline.h"

#include "mlir/Pass/Pass.h"

namespace tenon {

/// What passes need besides the IR. Whoever runs the pass manager keeps it alive.
struct PassContext {
  const Target &target;
  const CompileOptions &options;
  std::function<bool()> shouldStop;
  /// Takes the error of a pass that fails, is interrupted or breaks an invariant.
  std::function<void(FuncOp, Error)> onFailure;
};

class FunctionPass : public mlir::OperationPass<FuncOp> {
public:
  /// `entry` is an element of `graphPasses` or `loweringPasses`; its address identifies the pass.
  FunctionPass(const tenon::Pass &entry, const PassContext &context)
      : OperationPass(mlir::TypeID::getFromOpaquePointer(&entry)), entry_(entry),
        context_(context) {}

  StringRef getName() const override { return entry_.name; }
  StringRef getArgument() const override { return entry_.name; }
  StringRef getDescription() const override { return entry_.summary; }
  void getDependentDialects(mlir::DialectRegistry &registry) const override;

private:
  void runOnOperation() override;
  std::unique_ptr<mlir::Pass> clonePass() const override;

  const tenon::Pass &entry_;
  const PassContext &context_;
};

/// Gives every pass, under its name and any former one, to MLIR's registry, from which `tenon-opt`
/// takes its flags. The registry is global, so the compiler itself does not use it.
void registerPasses(const PassContext &context);

} // namespace tenon
