// Replaces each op whose operands are all constant with its result, unless that takes too much work
// or would bloat the module. Views of constants stay, if `viewConstant` can read through them.
// So does a `tenon.dequantize`, which says how narrow a weight can be stored.
#include "ir/Compute.h"
#include "ir/Quantization.h"
#include "ir/builders/GraphBuilder.h"
#include "ir/support/Invariant.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"
#include "passes/folding/Evaluate.h"

namespace tenon {
namespace {

/// What folding one op may spend: a fixed amount, and more for each element that it reads. So any
/// weight can be converted or scaled, but a large matmul or a huge generated tensor is left to run
/// time.
constexpr struct {
  int64_t work, bytes;
} fixedBudget{int64_t{1} << 29, int64_t{32} << 20}, budgetPerElement{128, 8};

/// All ops of a function draw the fixed amounts of their work from this.
constexpr int64_t sharedWork = int64_t{1} << 33;

/// How much a function's constants may grow in all, beyond the allowance for each element.
constexpr int64_t sharedBytes = int64_t{1} << 30;

/// The number of distinct elements in the operands, if they are all constant.
std::optional<int64_t> constantElements(Operation *op) {
  int64_t elements = 0;
  for (Value operand : op->getOperands()) {
    std::optional<ConstantView> view = viewConstant(operand);
    if (!view)
      return std::nullopt;
    elements += view->layout.footprint().fixed();
  }
  return elements;
}

/// Whether `op` computes the same elements at every size. A map may repeat them along open
/// dimensions, since its constant inputs do.
bool isSameAtEverySize(Operation *op) {
  auto isOpen = [](Value tensor) { return !isFixed(shapeOf(tensor)); };
  auto map = dyn_cast<MapOp>(op);
  if (map ? llvm::any_of(map.getTables(), isOpen)
          : llvm::any_of(op->getOperands(), isOpen) || llvm::any_of(op->getResults(), isOpen))
    return false;
  if (auto slice = dyn_cast<SliceOp>(op))
    return isFixed(slice.getStarts());
  if (!isFixed(ownExtentsOf(op)))
    return false;
  bool usesSize = false;
  op->walk([&](Operation *inner) {
    auto index = dyn_cast<IndexOp>(inner);
    usesSize |=
        isa<ExtentOp>(inner) || (map && index && shapeOf(map)[index.getDimension()].isOpen());
  });
  auto variesWithSize = [](Value input) {
    Layout layout = unwrap(viewConstant(input)).layout;
    return llvm::any_of(llvm::seq(rankOf(input)), [&](int64_t d) {
      return shapeOf(input)[d].isOpen() && !layout.isUniformAlong(d);
    });
  };
  return !usesSize && llvm::none_of(op->getOperands(), variesWithSize);
}

mlir::StringAttr nameOfLargestOperand(Operation *op) {
  ConstantOp largest;
  for (Value operand : op->getOperands()) {
    auto constant = rootOf(operand).getDefiningOp<ConstantOp>();
    if (!largest || countOf(shapeOf(constant)) > countOf(shapeOf(largest)))
      largest = constant;
  }
  return largest ? largest.getNameAttr() : nullptr;
}

/// The size of the constants that are erased with `op`.
int64_t bytesOnlyUsedBy(Operation *op) {
  llvm::SmallDenseSet<Value> seen;
  int64_t bytes = 0;
  for (Value operand : op->getOperands())
    if (seen.insert(operand).second && isOnlyUsedBy(operand, op))
      bytes += bytesOf(rootOf(operand)).fixed();
  return bytes;
}

/// Returns how many bytes the function's constants grew by.
int64_t fold(Operation *op, EvaluationBudget &budget) {
  int64_t growth = 0;
  Evaluator evaluator(budget);
  OpBuilder builder(op);
  for (Value result : op->getResults()) {
    Expected<Evaluated> folded = evaluator.evaluate(result);
    if (!folded) {
      // The op stays, and runs or fails with the model.
      llvm::consumeError(folded.takeError());
      return growth;
    }
    if (result.use_empty())
      continue;
    ArrayRef bytes(folded->view.data, countOf(folded->stored) * folded->view.elementBytes);
    growth += std::ssize(bytes);
    Value constant = createConstant(builder, op->getLoc(), withShape(result, folded->stored), bytes,
                                    folded->owner);
    constant.getDefiningOp<ConstantOp>().setNameAttr(nameOfLargestOperand(op));
    result.replaceAllUsesWith(
        GraphBuilder(builder, op->getLoc()).broadcast(constant, shapeOf(result)));
  }
  growth -= bytesOnlyUsedBy(op);
  eraseWithOperands(op);
  return growth;
}

} // namespace

void foldConstants(FuncOp function, ShouldStop shouldStop) {
  int64_t spareWork = sharedWork, spareBytes = sharedBytes;
  for (ConstantOp constant : function.getOps<ConstantOp>())
    spareBytes += countOf(shapeOf(constant)) * budgetPerElement.bytes;
  for (Operation &op : llvm::make_early_inc_range(function.front())) {
    if (!isKernel(&op) && !isa<ConcatOp, QuantizeOp>(op) && !isView(&op))
      continue;
    std::optional<int64_t> elements = constantElements(&op);
    if (!elements || (isView(&op) && viewConstant(op.getResult(0))) || !isSameAtEverySize(&op))
      continue;
    if (shouldStop())
      return;
    int64_t fixedWork = std::min(fixedBudget.work, spareWork);
    EvaluationBudget budget{
        fixedWork + *elements * budgetPerElement.work,
        std::min(fixedBudget.bytes + *elements * budgetPerElement.bytes, spareBytes), shouldStop};
    spareBytes -= fold(&op, budget);
    spareWork -= fixedWork - std::clamp<int64_t>(budget.work, 0, fixedWork);
  }
}

} // namespace tenon
