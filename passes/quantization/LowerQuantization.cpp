#include "ir/builders/Decompose.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"
#include "passes/quantization/Quantized.h"

namespace tenon {
namespace {

/// Gives `map` a dequantise of its own for each input that is bytes, so that the two fuse, and the
/// floats are never stored.
void dequantizeSeparately(OpBuilder &builder, MapOp map) {
  GraphBuilder graph = GraphBuilder::before(builder, map);
  for (size_t i = 0; i < map.getInputs().size(); ++i) {
    Value input = map.getInputs()[i];
    if (isOnlyUsedBy(input, map) || llvm::any_of(viewsOf(input), llvm::IsaPred<BroadcastOp>))
      continue;
    if (std::optional<Quantized> x = Quantized::behind(graph, input); x && x->hasBytes())
      map->replaceUsesOfWith(input, x->dequantize(graph));
  }
}

} // namespace

void lowerQuantization(FuncOp function, ShouldStop shouldStop) {
  if (llvm::none_of(function.front(), llvm::IsaPred<QuantizeOp, DequantizeOp>))
    return;
  OpBuilder builder(function.getContext());
  for (MapOp map : opsOf<MapOp>(function))
    dequantizeSeparately(builder, map);
  for (Operation &op : llvm::make_early_inc_range(function.front())) {
    if (isa<QuantizeOp, DequantizeOp>(op)) {
      op.getResult(0).replaceAllUsesWith(decompose(builder, &op));
      op.erase();
    }
  }
  eliminateDeadCode(function);
  foldConstants(function, shouldStop);
  elideNoOps(function);
}

} // namespace tenon
