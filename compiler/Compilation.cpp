#include "compiler/Compilation.h"

#include "ir/support/Invariant.h"

#include "mlir/IR/Verifier.h"
#include "llvm/Support/FileSystem.h"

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
  auto shouldStop = [&] { return llvm::errorToBool(report(stage, done, total)); };
  return catchBugs([&] { return runInterruptibly(shouldStop, step); });
}

Error Compilation::timed(StringRef name, function_ref<Error()> step) {
  Clock::time_point start = Clock::now();
  Error error = step();
  noteTime(name, start);
  return error;
}

void Compilation::noteTime(StringRef name, Clock::time_point start) {
  std::chrono::duration<double, std::milli> elapsed = Clock::now() - start;
  times_ += llvm::formatv("{0,10:F1} ms  {1}\n", elapsed.count(), name);
}

Error Compilation::verify(Operation *op, StringRef name) {
  return succeeded(mlir::verify(op)) ? Error::success() : invalidAfter(name);
}

Error Compilation::invalidAfter(StringRef name) const {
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
