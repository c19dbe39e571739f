// Matches  matmul(zeroNaN?(softmax(map?(matmul(query, keys), extras...))), values),
// with reshapes of the batch dimensions anywhere in between.
#include "passes/Passes.h"
#include "passes/Rewriting.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

using namespace mlir::arith;

namespace tenon {
namespace {

/// The kernel's vectors run along the queries, so with fewer the separate kernels are faster.
constexpr int64_t fewestQueries = 4;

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

/// `weighting` is the second product, of the probabilities and the values.
void formAt(MatmulOp weighting) {
  Value probabilities = weighting.getLhs();
  auto guard = producerFor<MapOp>(probabilities, weighting);
  auto softmax = guard && zeroesNaN(guard) ? producerFor<SoftmaxOp>(guard.getInputs()[0], guard)
                                           : producerFor<SoftmaxOp>(probabilities, weighting);
  if (!softmax || softmax.getAxis() + 1 != shapeOf(softmax).size() ||
      weighting.getRhs() == probabilities || shapeOf(weighting).end()[-2].highest() < fewestQueries)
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
  Region score;
  SmallVector<Value> extras;
  if (scores.map)
    extras = llvm::map_to_vector(moveBodyTo(score, scores.map, scores.input), rebatch);
  auto attention = AttentionOp::create(
      builder, graph.location, weighting.getType(), rebatch(scores.product.getLhs()),
      rebatch(scores.product.getRhs()), weighting.getRhs(), static_cast<bool>(guard), extras);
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
