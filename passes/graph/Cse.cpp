#include "passes/Passes.h"

#include "mlir/IR/Dominance.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Transforms/CSE.h"

namespace tenon {

void eliminateCommonCode(FuncOp function) {
  // First, so that the blobs of dead constants are freed.
  eliminateDeadCode(function);
  mlir::IRRewriter rewriter(function.getContext());
  mlir::DominanceInfo dominance(function);
  mlir::eliminateCommonSubExpressions(rewriter, dominance, function);
}

} // namespace tenon
