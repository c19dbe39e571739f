#include "ir/weights/Constants.h"
#include "passes/Passes.h"

namespace tenon {

void eliminateDeadCode(FuncOp function) {
  SmallVector<Operation *> unused;
  for (Operation &op : function.front().without_terminator())
    if (op.getNumResults() > 0 && op.use_empty())
      unused.push_back(&op);
  for (Operation *op : unused)
    eraseWithOperands(op);
}

} // namespace tenon
