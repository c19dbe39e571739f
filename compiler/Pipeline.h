// The passes from an imported function to one whose code can be generated.
#pragma once

#include "compiler/Compilation.h"
#include "ir/target/Target.h"

namespace tenon {

struct PassInput {
  FuncOp function;
  const Target &target;
  const CompileOptions &options;
  ShouldStop shouldStop;
};

/// One line of the pipeline. FunctionPass.h makes an `mlir::Pass` of it.
struct Pass {
  using Step = Error (*)(const PassInput &);

  StringRef name;
  Step run;
  StringRef summary;
  bool canBeDisabled = true;
  Step fallback = nullptr; ///< what runs in its place when it is disabled, if anything
};

/// These leave the kernels as the tuner sees them: fused, and with no choice made.
ArrayRef<Pass> graphPasses();

/// The first of these chooses schedules, and the others apply them.
ArrayRef<Pass> loweringPasses();

/// The name that `pass` had in an earlier release, which still works; empty if it had no other.
StringRef formerNameOf(const Pass &pass);

/// Refuses a name among the disabled passes that is unknown, or that cannot be disabled.
Error checkDisabledPasses(const CompileOptions &options);

bool isDisabled(const Pass &pass, const CompileOptions &options);

/// Runs those of `passes` that are not disabled, under MLIR's pass manager, on `function` and on
/// the functions that it calls. After an error, they are fit only to be erased.
Error runPasses(Compilation &compilation, ArrayRef<Pass> passes, FuncOp function,
                const Target &target);

} // namespace tenon
