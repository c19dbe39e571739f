#include "compiler/Compilation.h"

#include "mlir/IR/Verifier.h"
#include "llvm/Support/FileSystem.h"

#include <chrono>

namespace tenon {

Compilation::Compilation(const CompileOptions &options)
    : options(options), context(mlir::MLIRContext::Threading::DISABLED),
      handler_(&context,
               [this](mlir::Diagnostic &diagnostic) { diagnostics_ += diagnostic.str() + "\n"; }) {
  context.loadDialect<TenonDialect>();
}

Error Compilation::report(StringRef stage, int64_t done, int64_t total) const {
  if (options.progress && !options.progress(stage, done, total))
    return fail(Fault::Interrupted, "interrupted");
  return Error::success();
}

Error Compilation::reportDuring(StringRef stage, int64_t done, int64_t total,
                                function_ref<Error(ShouldStop)> step) const {
  bool isStopped = false;
  auto shouldStop = [&] {
    return isStopped = isStopped || llvm::errorToBool(report(stage, done, total));
  };
  Error error = shouldStop() ? Error::success() : step(shouldStop);
  if (!isStopped)
    return error;
  llvm::consumeError(std::move(error));
  return fail(Fault::Interrupted, "interrupted");
}

Error Compilation::timed(StringRef name, function_ref<Error()> step) {
  auto start = std::chrono::steady_clock::now();
  Error error = step();
  std::chrono::duration<double, std::milli> elapsed = std::chrono::steady_clock::now() - start;
  times_ += llvm::formatv("{0,10:F1} ms  {1}\n", elapsed.count(), name);
  return error;
}

Error Compilation::verify(Operation *op, StringRef name) {
  if (succeeded(mlir::verify(op)))
    return Error::success();
  return fail(Fault::Bug, "the IR is invalid after {0}: {1}", name, diagnostics_);
}

Error Compilation::dump(StringRef name, function_ref<void(llvm::raw_ostream &)> write) {
  if (options.dump.empty())
    return Error::success();
  std::string path = llvm::formatv("{0}/{1,0+3}-{2}", options.dump, dumped_++, name);
  Error error = llvm::errorCodeToError(llvm::sys::fs::create_directories(options.dump));
  if (!error)
    error = llvm::writeToOutput(path, [&](llvm::raw_ostream &out) {
      write(out);
      return Error::success();
    });
  if (error)
    return badInput("cannot write the dump to {0}: {1}", options.dump, toString(std::move(error)));
  return Error::success();
}

Error Compilation::dump(StringRef name, Operation *op) {
  return dump((name + ".mlir").str(), [&](llvm::raw_ostream &out) {
    op->print(out, mlir::OpPrintingFlags().useLocalScope().enableDebugInfo(isa<FuncOp>(op)));
    out << '\n';
  });
}

Error Compilation::dumpTimes() {
  return dump("times.txt", [&](llvm::raw_ostream &out) { out << times_; });
}

} // namespace tenon
