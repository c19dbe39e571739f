#include "ir/extents/Uses.h"

namespace tenon {

SmallVector<Extent> symbolsIn(Operation *root) {
  SmallVector<Extent> symbols;
  mlir::AttrTypeWalker walker;
  walker.addWalk([&](ExtentAttr extent) { extent.getValue().collectSymbols(symbols); });
  walker.addWalk([&](ExtentsAttr extents) {
    for (Extent extent : extents.getValue())
      extent.collectSymbols(symbols);
  });
  root->walk([&](Operation *op) {
    walker.walk(op->getAttrDictionary());
    for (Type type : op->getResultTypes())
      walker.walk(type);
  });
  return symbols;
}

} // namespace tenon
