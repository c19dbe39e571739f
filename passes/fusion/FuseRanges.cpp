// The range of a whole tensor is the range of its rows' ranges. It is also that of any other parts'
// ranges, such as those of what each task of its kernel stores:
//
//   range(reshape(range(x)))  ->  range(reshape(partial_ranges(x)))
#include "ir/Quantization.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"

namespace tenon {
namespace {

/// Enough that tasks which have to share a row hardly unbalance the threads.
constexpr int64_t partsPerThread = 32;

/// True if `view` has all the elements of its root.
bool isWhole(Value view) {
  return llvm::all_of(viewsOf(view), llvm::IsaPred<ReshapeOp, TransposeOp>);
}

Value partialRangesAfter(Operation *kernel, const Target &target, Location location) {
  if (Value known = partialRangesOf(kernel))
    return known;
  Value result = kernel->getResult(0);
  // A kernel with an empty result is not launched, and so must have no rows to fill.
  Extent parts = minimum(productOf(shapeOf(result)), 1) * partsPerThread * target.threads;
  OpBuilder builder(kernel->getNextNode());
  return PartialRangesOp::create(builder, location, withShape(result, {parts, 2}), result);
}

} // namespace

void fuseRanges(FuncOp function, const Target &target) {
  for (RangeOp whole : opsOf<RangeOp>(function)) {
    auto rows = rootOf(whole.getInput()).getDefiningOp<RangeOp>();
    if (rankOf(whole) != 1 || !rows || !isWhole(whole.getInput()) || !isWhole(rows.getInput()))
      continue;
    Operation *kernel = rootOf(rows.getInput()).getDefiningOp();
    if (!canFindRanges(kernel))
      continue;
    Value parts = partialRangesAfter(kernel, target, rows.getLoc());
    OpBuilder builder(whole);
    whole.setOperand(
        GraphBuilder(builder, whole.getLoc()).reshape(parts, productOf(shapeOf(parts))));
  }
  eliminateDeadCode(function);
}

} // namespace tenon
