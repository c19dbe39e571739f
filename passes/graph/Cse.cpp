#include "passes/Passes.h"

#include "mlir/IR/Dominance.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Transforms/CSE.h"

namespace tenon {

void eliminateCommonSubexpressions(FuncOp function) {
  // MLIR's CSE would erase dead constants too, but without freeing their blobs.
  eliminateDeadCode(function);
  mlir::IRRewriter rewriter(function.getContext());
  mlir::DominanceInfo dominance(function);
  mlir::eliminateCommonSubExpressions(rewriter, dominance, function);
}

} // namespace tenon
