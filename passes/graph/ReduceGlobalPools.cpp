#include "passes/Passes.h"
#include "passes/Rewriting.h"

namespace tenon {

void reduceGlobalPools(FuncOp function) {
  OpBuilder builder(function.getContext());
  for (PoolOp pool : opsOf<PoolOp>(function)) {
    ArrayRef<Extent> input = shapeOf(pool.getInput()), pixels = input.drop_front(2);
    bool isGlobal = asExtents(pool.getWindow()) == pixels &&
                    productOf(shapeOf(pool).drop_front(2)) == 1 &&
                    llvm::all_of(pool.getPads(), [](int64_t pad) { return pad == 0; }) &&
                    llvm::all_of(pool.getDilations(), [](int64_t step) { return step == 1; });
    if (!isGlobal || !pool.getEpilogue().empty())
      continue;
    GraphBuilder graph = GraphBuilder::before(builder, pool);
    Value rows = graph.reshape(pool.getInput(), {input[0], input[1], productOf(pixels)});
    pool.replaceAllUsesWith(
        graph.reshape(graph.reduce(pool.getCombiner(), rows, 2), shapeOf(pool)));
    pool.erase();
  }
}

} // namespace tenon
