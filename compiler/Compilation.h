// What the steps of one compilation share: MLIR's context, the options, progress, and the dump.
#pragma once

#include "compiler/Options.h"
#include "ir/Ops.h"
#include "ir/support/Error.h"
#include "ir/support/Interruption.h"

#include "mlir/IR/Diagnostics.h"

#include <chrono>

namespace tenon {

class Compilation {
public:
  using Clock = std::chrono::steady_clock;

  explicit Compilation(const CompileOptions &options);

  /// Fails if the caller wants to stop.
  Error report(StringRef stage, int64_t done, int64_t total) const;

  /// Runs `step`, reporting first and again each time that it asks whether to stop. A broken
  /// invariant becomes an error.
  Error reportDuring(StringRef stage, int64_t done, int64_t total,
                     function_ref<Error(ShouldStop)> step) const;

  /// Runs `step`, and notes how long it took in the dump.
  Error timed(StringRef name, function_ref<Error()> step);

  /// Notes in the dump that the step `name` took from `start` until now.
  void noteTime(StringRef name, Clock::time_point start);

  /// Fails as `invalidAfter` does, unless `op` is valid.
  Error verify(Operation *op, StringRef name);

  /// The compiler bug that the step `name` left invalid IR, with the verifier's diagnostics.
  Error invalidAfter(StringRef name) const;

  /// Writes the dump's next file, if there is a dump.
  Error dump(StringRef name, function_ref<void(llvm::raw_ostream &)> write);
  Error dump(StringRef name, Operation *op);

  /// Writes the times of all steps to the dump.
  Error dumpTimes();

  const CompileOptions &options;
  mlir::MLIRContext context;

private:
  std::string diagnostics_, times_;
  mlir::ScopedDiagnosticHandler handler_;
  int64_t dumped_ = 0;
};

} // namespace tenon
