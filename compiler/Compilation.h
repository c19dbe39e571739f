// What the steps of one compilation share: MLIR's context, the options, progress, and the dump.
#pragma once

#include "compiler/Options.h"
#include "ir/Ops.h"
#include "ir/support/Error.h"
#include "ir/support/Interruption.h"

#include "mlir/IR/Diagnostics.h"

namespace tenon {

class Compilation {
public:
  explicit Compilation(const CompileOptions &options);

  /// Fails if the caller wants to stop.
  Error report(StringRef stage, int64_t done, int64_t total) const;

  /// Reports, and again each time that `step` asks whether to stop.
  Error reportDuring(StringRef stage, int64_t done, int64_t total,
                     function_ref<Error(ShouldStop)> step) const;

  /// Runs `step`, and notes how long it took in the dump.
  Error timed(StringRef name, function_ref<Error()> step);

  /// A compiler bug, with MLIR's words for it, unless `op` is valid after the step `name`.
  Error verify(Operation *op, StringRef name);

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
