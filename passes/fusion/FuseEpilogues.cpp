#include "passes/Passes.h"
#include "passes/Rewriting.h"

namespace tenon {
namespace {

/// True if `other`, an input of the map, can be seen as the producer's result is without a copy.
bool followsBack(Value other, ArrayRef<Operation *> views) {
  std::optional<Layout> layout = layoutFromRoot(other, Layout::plain(shapeOf(rootOf(other))));
  for (Operation *view : llvm::reverse(views))
    if (layout)
      layout = layout->before(view);
  return layout.has_value();
}

bool canFuse(MapOp map, Value input) {
  auto producer = rootOf(input).getDefiningOp<Fusible>();
  SmallVector<Operation *> views = viewsOf(input);
  return producer && producer.getEpilogue().empty() && isOnlyUsedBy(input, map) &&
         llvm::all_of(views, llvm::IsaPred<ReshapeOp, TransposeOp>) &&
         llvm::all_of(map.getInputs(),
                      [&](Value other) { return other == input || followsBack(other, views); });
}

void fuse(MapOp map, Value input) {
  Value result = rootOf(input);
  auto producer = result.getDefiningOp<Fusible>();
  SmallVector<Operation *> views = viewsOf(input);
  OpBuilder builder(map);
  GraphBuilder graph(builder, map.getLoc());

  // The copy stands where the map did, since the map's other inputs may come after the producer.
  auto fused = cast<Fusible>(producer->clone());
  for (Value extra : moveBodyTo(fused.getEpilogue(), map, input))
    fused.getExtrasMutable().append(undoViews(graph, views, extra));
  fused->getResult(0).setType(withShape(map, shapeOf(result)));
  fused->setLoc(locationOf({producer, map}));
  builder.insert(fused);
  map.replaceAllUsesWith(replayViews(graph, views, fused->getResult(0)));
  eraseWithOperands(map);
}

} // namespace

void fuseEpilogues(FuncOp function) {
  for (MapOp map : opsOf<MapOp>(function)) {
    if (!isElementwise(map))
      continue;
    auto inputs = map.getInputs();
    auto input = llvm::find_if(inputs, [&](Value candidate) { return canFuse(map, candidate); });
    if (input != inputs.end())
      fuse(map, *input);
  }
}

} // namespace tenon
