// Matches  matmul(zeroNaN?(softmax(map?(matmul(query, keys), extras...))), values),
// with reshapes of the batch dimensions anywhere in between. An exported decoder also repeats the
// heads of its whole cache, and scales all its keys. The op takes over both, so that the cache is
// never copied.
#include "ir/builders/Attention.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

#include <numeric>

using namespace mlir::arith;

namespace tenon {
namespace {

/// The op that makes `value` for `user` alone, looking through reshapes that keep the matrices.
template <typename Op>
Op producerFor(Value value, Operation *user) {
  Value root = rootOf(value);
  bool kept = llvm::all_of(viewsOf(value), llvm::IsaPred<ReshapeOp>) && rankOf(root) >= 2 &&
              shapeOf(root).take_back(2) == shapeOf(value).take_back(2);
  return kept && isOnlyUsedBy(value, user) ? root.getDefiningOp<Op>() : nullptr;
}

/// The i1 behind a condition that went through a boolean tensor's i8.
Value skipBoolean(Value condition) {
  auto test = condition.getDefiningOp<CmpIOp>();
  auto widened = test ? test.getLhs().getDefiningOp<ExtUIOp>() : nullptr;
  bool skips = widened && test.getPredicate() == CmpIPredicate::ne &&
               mlir::matchPattern(test.getRhs(), mlir::m_Zero());
  return skips ? widened.getIn() : condition;
}

/// True for isnan(x) ? 0 : x, which PyTorch puts after the softmax for fully masked rows.
bool zeroesNaN(MapOp map) {
  if (!isElementwise(map) || map.getInputs().size() != 1)
    return false;
  Value x = map.getBody().getArgument(0);
  auto choice = map.getBody().front().getTerminator()->getOperand(0).getDefiningOp<SelectOp>();
  auto test = choice ? skipBoolean(choice.getCondition()).getDefiningOp<CmpFOp>() : nullptr;
  return test && test.getLhs() == x && test.getRhs() == x && choice.getFalseValue() == x &&
         llvm::is_contained({CmpFPredicate::UNE, CmpFPredicate::UNO}, test.getPredicate()) &&
         mlir::matchPattern(choice.getTrueValue(), mlir::m_AnyZeroFloat());
}

struct Scores {
  MatmulOp product;
  MapOp map;   ///< null if the product goes straight into the softmax
  Value input; ///< the map's view of the product
};

Scores scoresOf(SoftmaxOp softmax) {
  auto map = producerFor<MapOp>(softmax.getInput(), softmax);
  if (!map || !isElementwise(map))
    return {producerFor<MatmulOp>(softmax.getInput(), softmax), nullptr, nullptr};
  for (Value input : map.getInputs())
    if (auto product = producerFor<MatmulOp>(input, map))
      return {product, map, input};
  return {};
}

/// Whether `features` is a dimension of fixed extent that `tensor` is likely to have innermost.
bool runsAlong(Value tensor, int64_t features) {
  std::optional<Layout> layout = layoutFromPlainRoot(tensor);
  return layout && shapeOf(tensor)[features].isFixed() && layout->innerDimension() == features;
}

struct ScaledKeys {
  Value keys;
  mlir::TypedAttr scale; ///< null for none
};

/// The keys before a map that only multiplies them by a constant, if they are from a cache.
ScaledKeys withoutScale(const GraphBuilder &graph, Value keys) {
  auto map = rootOf(keys).getDefiningOp<MapOp>();
  auto product = llvm::dyn_cast_or_null<MulFOp>(soleOperationOf(map));
  mlir::TypedAttr scale;
  if (!product || map.getInputs().size() != 1 ||
      !(mlir::matchPattern(product.getRhs(), mlir::m_Constant(&scale)) ||
        mlir::matchPattern(product.getLhs(), mlir::m_Constant(&scale))))
    return {keys, nullptr};
  Value cache = rootOf(map.getInputs()[0]);
  if (!isa<mlir::BlockArgument>(cache) && !cache.getDefiningOp<ConcatOp>())
    return {keys, nullptr};
  return {replayViews(graph, viewsOf(keys), map.getInputs()[0]), scale};
}

/// Has the score region, which may be empty, first multiply each product by `scale`.
void scaleFirst(Region &score, Location location, mlir::TypedAttr scale) {
  OpBuilder builder(location.getContext());
  if (score.empty()) {
    Block *block = builder.createBlock(&score, {}, scale.getType(), location);
    YieldOp::create(builder, location, block->getArgument(0));
  }
  builder.setInsertionPointToStart(&score.front());
  Value product = score.getArgument(0);
  auto scaled = MulFOp::create(builder, location, product,
                               mlir::arith::ConstantOp::create(builder, location, scale));
  product.replaceAllUsesExcept(scaled, scaled);
}

/// How many heads in a row are the same head of `cache`.
int64_t headRepeatsOf(Value cache) {
  std::optional<Layout> layout = layoutFromPlainRoot(cache);
  if (!layout || rankOf(cache) < 3 || layout->dimensions.end()[-3].empty())
    return 1;
  Factor innermost = layout->dimensions.end()[-3].back();
  return innermost.stride == 0 && innermost.extent.isFixed() ? innermost.extent.fixed() : 1;
}

/// The first of each `group` heads of `cache`.
Value firstHeadOfEachGroup(const GraphBuilder &graph, Value cache, int64_t group) {
  if (group == 1)
    return cache;
  int64_t heads = rankOf(cache) - 3;
  Shape shape(shapeOf(cache));
  shape[heads] /= group;
  Shape grouped = shape;
  grouped.insert(grouped.begin() + heads + 1, group);
  return graph.reshape(graph.sliceAlong(graph.reshape(cache, grouped), heads + 1, 0, 1), shape);
}

/// `weighting` is the second product, of the probabilities and the values.
void formAt(MatmulOp weighting) {
  Value probabilities = weighting.getLhs();
  auto guard = producerFor<MapOp>(probabilities, weighting);
  auto softmax = guard && zeroesNaN(guard) ? producerFor<SoftmaxOp>(guard.getInputs()[0], guard)
                                           : producerFor<SoftmaxOp>(probabilities, weighting);
  if (!softmax || softmax.getAxis() + 1 != shapeOf(softmax).size() ||
      weighting.getRhs() == probabilities)
    return;
  Scores scores = scoresOf(softmax);
  // A constant B is a weight, which a matmul of its own packs.
  if (!scores.product || !elementOf(scores.product).isF32() || !elementOf(softmax).isF32() ||
      viewConstant(scores.product.getRhs()) || viewConstant(weighting.getRhs()))
    return;

  SmallVector<Operation *> parts{scores.product, scores.map, softmax, guard, weighting};
  llvm::erase(parts, nullptr);
  OpBuilder builder(weighting);
  GraphBuilder graph(builder, locationOf(parts));
  auto rebatch = [&](Value tensor) {
    Shape shape(shapeOf(weighting).drop_back(2));
    llvm::append_range(shape, shapeOf(tensor).take_back(2));
    return graph.reshape(tensor, shape);
  };
  auto [keys, scale] = withoutScale(graph, rebatch(scores.product.getRhs()));
  Value values = weighting.getRhs();
  // For few queries, the kernel's vectors run along the features.
  if (shapeOf(weighting).end()[-2].highest() < manyQueries &&
      !(runsAlong(keys, rankOf(keys) - 2) && runsAlong(values, rankOf(values) - 1)))
    return;
  int64_t group = std::gcd(headRepeatsOf(keys), headRepeatsOf(values));
  keys = firstHeadOfEachGroup(graph, keys, group);
  values = firstHeadOfEachGroup(graph, values, group);

  Region score;
  SmallVector<Value> extras;
  if (scores.map)
    extras = llvm::map_to_vector(moveBodyTo(score, scores.map, scores.input), rebatch);
  if (scale)
    scaleFirst(score, graph.location, scale);
  auto attention = AttentionOp::create(builder, graph.location, weighting.getType(),
                                       rebatch(scores.product.getLhs()), keys, values,
                                       static_cast<bool>(guard), extras);
  attention.getScore().takeBody(score);
  weighting.replaceAllUsesWith(attention.getResult());
}

} // namespace

void formAttention(FuncOp function) {
  for (MatmulOp matmul : opsOf<MatmulOp>(function))
    formAt(matmul);
  eliminateDeadCode(function);
}

} // namespace tenon
