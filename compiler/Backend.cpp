#include "compiler/Backend.h"

#include "compiler/listing/LoopNest.h"
#include "schedules/emit/Kernel.h"

namespace tenon {

KernelCode describeCode(const Kernel &kernel, Operation *function) {
  int64_t vectorWidth = 1;
  function->walk([&](Operation *op) {
    for (Value result : op->getResults())
      vectorWidth = std::max(vectorWidth, widthOf(kernel.expr(result)));
  });
  // LLVM splits a vector that is wider than the target's into several.
  vectorWidth = std::min(vectorWidth, kernel.target.lanes);
  return {mlir::SymbolTable::getSymbolName(function).str(),
          kernel.tasks,
          kernel.scratchBytes,
          vectorWidth,
          kernel.symbols,
          printLoopNest(kernel, function)};
}

} // namespace tenon
