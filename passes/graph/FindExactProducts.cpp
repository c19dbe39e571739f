#include "ir/Exactness.h"
#include "ir/support/Invariant.h"
#include "ir/weights/Packing.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

namespace tenon {
namespace {

namespace arith = mlir::arith;

/// How many maps after a product are searched for a test of its result: a bias, a scale, a clip.
constexpr int searchedMaps = 4;

struct WeightKind {
  bool isWhole = true;
  bool hasPositives = false, hasNegatives = false;

  bool isOrdinary() const { return !isWhole && hasPositives && hasNegatives; }
};

/// The first few elements of a trained weight settle this.
WeightKind kindOf(Value weight) {
  ConstantView elements = unwrap(viewConstant(rootOf(weight)));
  WeightKind kind;
  for (int64_t i = 0, count = elements.layout.footprint().fixed(); i < count && !kind.isOrdinary();
       ++i) {
    auto element = elements.at<float>(i);
    kind.isWhole &= element == std::floor(element);
    kind.hasPositives |= element > 0;
    kind.hasNegatives |= element < 0;
  }
  return kind;
}

/// The ops that read `value`, or a view of it.
SmallVector<Operation *> readersOf(Value value) {
  SmallVector<Operation *> readers;
  for (Operation *user : value.getUsers()) {
    if (isView(user))
      llvm::append_range(readers, readersOf(user->getResult(0)));
    else
      readers.push_back(user);
  }
  return readers;
}

template <typename... Ops>
bool holds(Operation *op) {
  auto map = dyn_cast<MapOp>(op);
  return map && llvm::any_of(map.getBody().front(), llvm::IsaPred<Ops...>);
}

/// True if `value` is only ever multiplied or divided, perhaps after a bias is added. Those are the
/// sums of a quantised layer, which its scale rounds anyway.
bool isOnlyScaled(Value value) {
  auto scales = [](Operation *op) { return holds<arith::MulFOp, arith::DivFOp>(op); };
  return llvm::all_of(readersOf(value), [&](Operation *reader) {
    return scales(reader) ||
           (holds<arith::AddFOp>(reader) && llvm::all_of(readersOf(reader->getResult(0)), scales));
  });
}

/// True for a map such as Sign, which picks a constant other than 0 by a comparison with 0.
bool jumpsAtZero(MapOp map) {
  auto isNonZeroConstant = [](Value value) {
    return matchPattern(value, mlir::m_Constant()) && !matchPattern(value, mlir::m_AnyZeroFloat());
  };
  return llvm::any_of(map.getBody().getOps<arith::SelectOp>(), [&](arith::SelectOp select) {
    auto test = select.getCondition().getDefiningOp<arith::CmpFOp>();
    return test && isa<mlir::BlockArgument>(test.getLhs()) &&
           matchPattern(test.getRhs(), mlir::m_AnyZeroFloat()) &&
           isNonZeroConstant(select.getTrueValue());
  });
}

/// True if `comparison` of `x` only chooses between `x` and something else, as in an activation
/// that is spelled Where(x > 0, x, ...).
bool isPartOfActivation(MapOp comparison, Value x) {
  return llvm::all_of(comparison->getUsers(), [&](Operation *user) {
    return holds<arith::SelectOp>(user) && llvm::is_contained(user->getOperands(), x);
  });
}

/// True if the least error in `value` can change an output by much, since it is soon compared,
/// truncated, or rounded up or down. Rounding to the nearest is safe at whole numbers.
bool isTested(Value value, int maps = searchedMaps) {
  return llvm::any_of(readersOf(value), [&](Operation *reader) {
    if (!isElementwise(reader) || holds<mlir::math::RoundEvenOp>(reader))
      return false;
    auto map = cast<MapOp>(reader);
    if (!isa<mlir::FloatType>(elementOf(map)))
      return !isPartOfActivation(map, value);
    if (llvm::isa_and_nonnull<mlir::math::FloorOp, mlir::math::CeilOp>(soleOperationOf(map)))
      return true;
    return jumpsAtZero(map) || (maps > 1 && isTested(map, maps - 1));
  });
}

bool mustBeExact(Operation *product) {
  WeightKind kind = kindOf(product->getOperand(1));
  Value result = product->getResult(0);
  // Weights of one sign count or average, as they do over a mask, and a sum of zeros must stay 0.
  bool hasOneSign = kind.hasPositives != kind.hasNegatives;
  return hasOneSign || (kind.isWhole && !isOnlyScaled(result)) || isTested(result);
}

} // namespace

void findExactProducts(FuncOp function) {
  for (Operation &op : function.front())
    if (constantWeight(&op) && mustBeExact(&op))
      markExact(&op);
}

} // namespace tenon
