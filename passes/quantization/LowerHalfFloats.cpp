// Not every target can hold a half float in a register, and kernels only ever move one or convert
// it with integer arithmetic. So they see its 16 bits.
#include "ir/ControlFlow.h"
#include "ir/Quantization.h"
#include "ir/Signature.h"
#include "ir/builders/Decompose.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"

#include "mlir/IR/BuiltinDialect.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/TypeUtilities.h"

namespace tenon {
namespace {

bool holdsHalves(Type type) { return isHalfFloat(mlir::getElementTypeOrSelf(type)); }

Type asBits(Type type) {
  if (!holdsHalves(type))
    return type;
  Type bits = mlir::IntegerType::get(type.getContext(), 16);
  return isa<mlir::RankedTensorType>(type) ? tensorOf(shapeOf(type), bits) : bits;
}

void retype(ConstantOp constant) {
  auto type = cast<mlir::RankedTensorType>(asBits(constant.getValue().getType()));
  if (auto dense = dyn_cast<mlir::DenseElementsAttr>(constant.getValue()))
    constant.setValueAttr(dense.bitcast(type.getElementType()));
  else
    constant.setValueAttr(mlir::DenseResourceElementsAttr::get(
        type, cast<mlir::DenseResourceElementsAttr>(constant.getValue()).getRawHandle()));
}

/// The arguments and results, in `function` and in its ops' bodies, that hold half floats.
SmallVector<Value> halvesIn(FuncOp function) {
  SmallVector<Value> halves;
  auto collect = [&](ValueRange values) {
    llvm::copy_if(values, std::back_inserter(halves),
                  [](Value it) { return holdsHalves(it.getType()); });
  };
  function.walk([&](Block *block) {
    collect(block->getArguments());
    for (Operation &op : *block)
      collect(op.getResults());
  });
  return halves;
}

/// Has `attention` read its keys and values as the half floats that they are widened from, if both
/// are. A cache is then never widened whole.
void readHalves(AttentionOp attention) {
  auto halvesOf = [](Value cache) {
    auto widening = rootOf(cache).getDefiningOp<DequantizeOp>();
    return widening && widening->getNumOperands() == 1 ? Value(widening.getInput()) : nullptr;
  };
  Value keys = halvesOf(attention.getKeys()), values = halvesOf(attention.getValues());
  if (!keys || !values || elementOf(keys) != elementOf(values))
    return;
  OpBuilder builder(attention);
  GraphBuilder graph(builder, attention.getLoc());
  attention.getKeysMutable().set(replayViews(graph, viewsOf(attention.getKeys()), keys));
  attention.getValuesMutable().set(replayViews(graph, viewsOf(attention.getValues()), values));
  attention.setHalfFloat(elementOf(keys));
}

void lowerIn(FuncOp function, ShouldStop shouldStop) {
  if (halvesIn(function).empty())
    return;
  llvm::for_each(opsOf<AttentionOp>(function), readHalves);
  OpBuilder builder(function.getContext());
  for (Operation &op : llvm::make_early_inc_range(function.front())) {
    // Only these conversions have no parameters.
    if (isa<QuantizeOp, DequantizeOp>(op) && op.getNumOperands() == 1) {
      op.getResult(0).replaceAllUsesWith(decompose(builder, &op));
      op.erase();
    }
  }
  for (Value half : halvesIn(function)) {
    half.setType(asBits(half.getType()));
    if (auto constant = half.getDefiningOp<ConstantOp>())
      retype(constant);
  }
  updateSignature(function);
  foldConstants(function, shouldStop);
  elideNoOps(function);
  eliminateCommonSubexpressions(function);
}

} // namespace

void lowerHalfFloats(FuncOp function, ShouldStop shouldStop) {
  // All at once, since a branch may pass halves to its sides.
  for (FuncOp reached : functionsFrom(function))
    lowerIn(reached, shouldStop);
}

} // namespace tenon
