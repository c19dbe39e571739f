// Float kernels take float32 weights. Each one made here is marked with the type that it came from,
// so that its packing stores that type again, and the kernel widens it as it runs.
#include "ir/weights/Constants.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"
#include "passes/quantization/Numbers.h"
#include "passes/quantization/Quantized.h"

namespace tenon {
namespace {

/// False for a broadcast, which would grow.
bool isStoredWeight(DequantizeOp op) {
  std::optional<ConstantView> view = viewConstant(op.getInput());
  return view && view->layout.footprint() == productOf(shapeOf(op)) &&
         Quantized::of(op).isConstant();
}

/// `widenedFrom` is null for a weight that no narrow type holds.
Value widen(const GraphBuilder &graph, const Quantized &weight, Type widenedFrom) {
  Value result = evaluateToConstant(graph, weight.dequantize(graph));
  auto constant = rootOf(result).getDefiningOp<ConstantOp>();
  constant.setNameAttr(rootOf(weight.elements).getDefiningOp<ConstantOp>().getNameAttr());
  if (widenedFrom)
    constant->setAttr(widenedFromAttr, mlir::TypeAttr::get(widenedFrom));
  return result;
}

/// The scale of the weight of `product` as one of its result, if it is the same along the depth.
Value scaleOfResult(const GraphBuilder &graph, Operation *product) {
  std::optional<Quantized> weight = Quantized::behind(graph, product->getOperand(1));
  if (!weight || !weight->scale || !weight->hasBytes())
    return nullptr;
  Shape shape(shapeOf(weight->scale));
  if (isa<MatmulOp>(product))
    return shape.end()[-2] == 1 ? weight->scale : nullptr;
  if (productOf(shape) != shape[0])
    return nullptr;
  std::swap(shape[0], shape[1]);
  return graph.reshape(weight->scale, shape);
}

/// Scaling a product in place of its weight leaves the weight whole numbers, which fit in bytes.
void scaleAfterProducts(FuncOp function, ShouldStop shouldStop) {
  OpBuilder builder(function.getContext());
  llvm::DenseMap<Operation *, Value> unscaled;
  for (Fusible product : opsOf<Fusible>(function)) {
    if (!isa<MatmulOp, ConvOp>(product) || !product.getEpilogue().empty())
      continue;
    Value weight = product->getOperand(1), result = product->getResult(0);
    auto dequantize = rootOf(weight).getDefiningOp<DequantizeOp>();
    GraphBuilder graph = GraphBuilder::before(builder, product);
    Value scale =
        dequantize && isStoredWeight(dequantize) ? scaleOfResult(graph, product) : nullptr;
    if (!scale || shouldStop())
      continue;
    Value &whole = unscaled[dequantize];
    if (!whole) {
      Quantized bytes = Quantized::of(dequantize);
      bytes.scale = Numbers(1).asFloats(graph, rankOf(dequantize));
      whole = widen(graph, bytes, builder.getI8Type());
    }
    product->setOperand(1, replayViews(graph, viewsOf(weight), whole));
    builder.setInsertionPointAfter(product);
    Value scaled = graph.map(shapeOf(result), {result, scale}, {},
                             [](const Body &body) { return body.inputs[0] * body.inputs[1]; });
    result.replaceAllUsesExcept(scaled, scaled.getDefiningOp());
  }
  eliminateDeadCode(function);
}

} // namespace

void widenWeights(FuncOp function, ShouldStop shouldStop) {
  if (llvm::none_of(function.getOps<DequantizeOp>(), isStoredWeight))
    return;
  scaleAfterProducts(function, shouldStop);
  OpBuilder builder(function.getContext());
  for (DequantizeOp op : opsOf<DequantizeOp>(function)) {
    if (!isStoredWeight(op) || shouldStop())
      continue;
    Type narrow = elementOf(op.getInput());
    op.replaceAllUsesWith(widen(GraphBuilder::before(builder, op), Quantized::of(op),
                                isHalfFloat(narrow) ? narrow : Type()));
  }
  eliminateDeadCode(function);
  foldConstants(function, shouldStop);
  elideNoOps(function);
  eliminateCommonSubexpressions(function);
}

} // namespace tenon
