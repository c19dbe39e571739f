#include "passes/GraphChoice.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"

namespace tenon {
namespace {

/// A body this long competes with its kernel for registers, and may be faster as a map of its own.
constexpr size_t longBody = 8;

/// Whether undoing `views` on `other`, an input of the map, needs no copy.
bool canUndoViews(ArrayRef<Operation *> views, Value other) {
  std::optional<Layout> layout = layoutFromPlainRoot(other);
  return layout && layoutBefore(views, *layout);
}

bool canFuse(MapOp map, Value input) {
  auto producer = rootOf(input).getDefiningOp<Fusible>();
  SmallVector<Operation *> views = viewsOf(input);
  return producer && producer.getEpilogue().empty() && isOnlyUsedBy(input, map) &&
         llvm::all_of(views, llvm::IsaPred<ReshapeOp, TransposeOp>) &&
         llvm::all_of(map.getInputs(),
                      [&](Value other) { return other == input || canUndoViews(views, other); });
}

bool isWanted(MapOp map, Value input, const GraphChooser &chooser) {
  return map.getBody().front().getOperations().size() < longBody ||
         chooser.wants("fuse_epilogue", {rootOf(input).getDefiningOp(), map}, true);
}

void fuse(MapOp map, Value input) {
  Value result = rootOf(input);
  auto producer = result.getDefiningOp<Fusible>();
  SmallVector<Operation *> views = viewsOf(input);
  OpBuilder builder(map);
  GraphBuilder graph(builder, map.getLoc());

  // The clone stands where the map did, since the map's other inputs may come after the producer.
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

void fuseEpilogues(FuncOp function, const GraphChooser &chooser) {
  for (MapOp map : opsOf<MapOp>(function)) {
    if (!isElementwise(map))
      continue;
    auto inputs = map.getInputs();
    auto input = llvm::find_if(inputs, [&](Value candidate) { return canFuse(map, candidate); });
    if (input != inputs.end() && isWanted(map, *input, chooser))
      fuse(map, *input);
  }
}

} // namespace tenon
