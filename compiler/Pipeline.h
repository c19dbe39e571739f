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

struct Pass {
  StringRef name;
  Error (*run)(const PassInput &);
  /// What takes its place when it is disabled; null if it cannot be.
  Error (*instead)(const PassInput &);
};

/// These leave the kernels as the tuner sees them: fused, and with no choice made.
ArrayRef<Pass> graphPasses();

/// These choose schedules and apply them.
ArrayRef<Pass> loweringPasses();

/// Refuses a name among the disabled passes that is unknown, or that cannot be disabled.
Error checkDisabledPasses(const CompileOptions &options);

Error runPasses(Compilation &compilation, ArrayRef<Pass> passes, FuncOp function,
                const Target &target);

} // namespace tenon
