// Matches, with the division also as a product with the reciprocal,
//
//   d = x - mean(x)  (or d = x);   y = d / sqrt(mean(d * d) + epsilon)
#include "passes/Passes.h"
#include "passes/Rewriting.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

using namespace mlir::arith;

namespace tenon {
namespace {

/// An operand of a map's sole operation: a tensor, or a number in the body.
struct Operand {
  Value tensor;
  std::optional<double> number;
};

class Matcher {
public:
  /// The operands of `value`, if it is a map of one `Op`.
  template <typename Op>
  SmallVector<Operand, 2> match(Value value) {
    auto map = value ? value.getDefiningOp<MapOp>() : nullptr;
    Operation *operation = soleOperationOf(map);
    if (!llvm::isa_and_nonnull<Op>(operation))
      return {};
    matched.push_back(map);
    SmallVector<Operand, 2> operands;
    for (Value operand : operation->getOperands()) {
      llvm::APFloat number(0.0);
      if (mlir::matchPattern(operand, mlir::m_ConstantFloat(&number)))
        operands.push_back({nullptr, number.convertToDouble()});
      else
        operands.push_back(
            {map.getInputs()[cast<mlir::BlockArgument>(operand).getArgNumber()], {}});
    }
    return operands;
  }

  /// The sum, if `value` is its quotient by the number of its terms.
  ReduceOp matchMean(Value value) {
    auto quotient = match<DivFOp>(value), product = match<MulFOp>(value);
    auto &operands = quotient.empty() ? product : quotient;
    if (operands.empty() || !operands[0].tensor || !operands[1].number)
      return nullptr;
    auto sum = operands[0].tensor.getDefiningOp<ReduceOp>();
    if (!sum || sum.getCombiner() != Combiner::Sum || !sum.getEpilogue().empty() ||
        shapeOf(sum.getInput())[sum.getAxis()].isOpen())
      return nullptr;
    double divisor = quotient.empty() ? 1 / *operands[1].number : *operands[1].number;
    auto terms = static_cast<double>(shapeOf(sum.getInput())[sum.getAxis()].fixed());
    matched.push_back(sum);
    return std::abs(divisor / terms - 1) < 1e-7 ? sum : nullptr;
  }

  SmallVector<Operation *> matched;
};

Value beforeBroadcast(Value value) {
  auto broadcast = value ? value.getDefiningOp<BroadcastOp>() : nullptr;
  return broadcast ? broadcast.getInput() : nullptr;
}

/// The numerator and the unbroadcast denominator of `map`, or nulls.
std::pair<Value, Value> matchQuotient(Matcher &matcher, MapOp map) {
  if (auto quotient = matcher.match<DivFOp>(map); !quotient.empty())
    return {quotient[0].tensor, beforeBroadcast(quotient[1].tensor)};
  auto product = matcher.match<MulFOp>(map);
  for (size_t i = 0; i < product.size(); ++i) {
    auto reciprocal = matcher.match<DivFOp>(beforeBroadcast(product[i].tensor));
    if (!reciprocal.empty() && reciprocal[0].number == 1.0)
      return {product[1 - i].tensor, reciprocal[1].tensor};
  }
  return {};
}

void formAt(MapOp map) {
  Matcher matcher;
  auto [deviation, denominator] = matchQuotient(matcher, map);
  auto root = matcher.match<mlir::math::SqrtOp>(denominator);
  if (!deviation || root.empty())
    return;
  auto withEpsilon = matcher.match<AddFOp>(root[0].tensor);
  if (withEpsilon.empty() || !withEpsilon[1].number || !elementOf(map).isF32())
    return;
  ReduceOp squares = matcher.matchMean(withEpsilon[0].tensor);
  auto square = matcher.match<MulFOp>(squares ? squares.getInput() : Value());
  if (square.empty() || square[0].tensor != deviation || square[1].tensor != deviation)
    return;

  Matcher centering = matcher;
  auto difference = centering.match<SubFOp>(deviation);
  ReduceOp sum =
      difference.empty() ? nullptr : centering.matchMean(beforeBroadcast(difference[1].tensor));
  bool centered =
      sum && sum.getInput() == difference[0].tensor && sum.getAxis() == squares.getAxis();

  OpBuilder builder(map);
  GraphBuilder graph(builder, locationOf((centered ? centering : matcher).matched));
  map.replaceAllUsesWith(graph.normalize(centered ? sum.getInput() : deviation,
                                         static_cast<int64_t>(squares.getAxis()),
                                         static_cast<float>(*withEpsilon[1].number), centered));
}

} // namespace

void formNormalizations(FuncOp function) {
  for (MapOp map : opsOf<MapOp>(function))
    formAt(map);
  eliminateDeadCode(function);
}

} // namespace tenon
