#include "ir/builders/Attention.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"

namespace tenon {

void unfuseAttention(FuncOp function) {
  OpBuilder builder(function.getContext());
  for (AttentionOp op : opsOf<AttentionOp>(function)) {
    GraphBuilder graph = GraphBuilder::before(builder, op);
    op.getQueryMutable().set(rotatedQuery(graph, op));
    op.getCosinesMutable().clear();
    op.getSinesMutable().clear();
    op.setInterleaved(false);
    op.getKeysMutable().set(widened(graph, op, op.getKeys()));
    op.getValuesMutable().set(widened(graph, op, op.getValues()));
    op.removeHalfFloatAttr();
  }
}

} // namespace tenon
