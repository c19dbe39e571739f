#include "schedules/emit/LaneAnalysis.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace arith = mlir::arith;
namespace scf = mlir::scf;

namespace tenon {
namespace {

constexpr Variation arbitrary{Variation::Arbitrary};

/// A ramp any steeper counts as arbitrary, so that no step overflows.
constexpr int64_t steepest = 1 << 20;

Variation scaled(Variation ramp, std::optional<int64_t> factor) {
  if (!ramp.isRamp() || !factor || *factor == 0 || *factor > steepest || *factor < -steepest)
    return arbitrary;
  ramp.step *= *factor;
  return std::abs(ramp.step) <= steepest ? ramp : arbitrary;
}

} // namespace

LaneAnalysis::LaneAnalysis(Region &body, int64_t dimension, ArrayRef<Value> varying)
    : dimension_(dimension) {
  for (Value argument : varying)
    variations_[argument] = arbitrary;
  propagate(body);
}

LaneAnalysis::LaneAnalysis(scf::ForOp loop) {
  variations_[loop.getInductionVar()] = {Variation::Ramp, 1};
  propagate(loop.getRegion());
}

bool LaneAnalysis::areUniform(ValueRange values) const {
  return llvm::all_of(values, [&](Value value) { return isUniform(value); });
}

std::optional<RampIndex> LaneAnalysis::rampIndexOf(ValueRange indices) const {
  std::optional<RampIndex> found;
  for (auto [dimension, index] : llvm::enumerate(indices)) {
    if (isUniform(index))
      continue;
    if (found || !of(index).isRamp())
      return std::nullopt;
    found = {static_cast<int64_t>(dimension), of(index)};
  }
  return found;
}

/// What a loop carries is taken to be uniform until a pass over its body shows otherwise.
void LaneAnalysis::propagate(Region &region) {
  while (!std::exchange(isSettled_, true))
    region.walk<mlir::WalkOrder::PreOrder>([&](Operation *op) { visit(op); });
}

void LaneAnalysis::visit(Operation *op) {
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    diverges_ |= !areUniform({loop.getLowerBound(), loop.getUpperBound(), loop.getStep()});
    visitCarried(loop, loop.getInitArgs());
  } else if (auto branch = dyn_cast<scf::IfOp>(op)) {
    diverges_ |= !isUniform(branch.getCondition());
  } else if (isa<scf::YieldOp>(op)) {
    visitCarried(op->getParentOp(), op->getOperands());
  } else if (auto index = dyn_cast<IndexOp>(op)) {
    if (static_cast<int64_t>(index.getDimension()) == dimension_)
      variations_[index] = {Variation::Ramp, 1};
  } else if (op->getNumResults() == 1 && !areUniform(op->getOperands())) {
    variations_[op->getResult(0)] = resultOf(op);
  }
}

/// `incoming` flow into the results of the loop or branch `op`.
void LaneAnalysis::visitCarried(Operation *op, ValueRange incoming) {
  for (auto [position, value] : llvm::enumerate(incoming)) {
    if (isUniform(value) || !variations_.try_emplace(op->getResult(position), arbitrary).second)
      continue;
    if (auto loop = dyn_cast<scf::ForOp>(op)) {
      variations_[loop.getRegionIterArg(position)] = arbitrary;
      isSettled_ = false;
    }
  }
}

/// For an op with an operand that is not uniform.
Variation LaneAnalysis::resultOf(Operation *op) const {
  if (!isa<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::MinSIOp, arith::MaxSIOp>(op))
    return arbitrary;
  bool variesFirst = !isUniform(op->getOperand(0));
  Variation ramp = of(op->getOperand(variesFirst ? 0 : 1));
  Value other = op->getOperand(variesFirst ? 1 : 0);
  if (!ramp.isRamp() || !isUniform(other))
    return arbitrary;
  if (isa<arith::MulIOp>(op))
    return scaled(ramp, mlir::getConstantIntValue(other));
  if (isa<arith::MinSIOp, arith::MaxSIOp>(op))
    return {Variation::ClampedRamp, ramp.step};
  return isa<arith::SubIOp>(op) && !variesFirst ? scaled(ramp, -1) : ramp;
}

bool isParallelLoop(scf::ForOp loop) {
  Block &body = *loop.getBody();
  bool isInnermost = llvm::all_of(body, [](Operation &op) { return op.getNumRegions() == 0; });
  if (!isInnermost || loop.getNumResults() > 0 || !mlir::isOneInteger(loop.getStep()))
    return false;

  // Iterations are independent if, in each result, all that one touches has an index of its own.
  LaneAnalysis analysis(loop);
  for (WriteOp write : body.getOps<WriteOp>()) {
    std::optional<RampIndex> ramp = analysis.rampIndexOf(write.getIndices());
    if (!ramp || ramp->variation.kind != Variation::Ramp || ramp->variation.step != 1)
      return false;
    auto isElsewhere = [&](auto access) {
      return access.getTable() == write.getTable() &&
             access.getIndices()[ramp->dimension] != write.getIndices()[ramp->dimension];
    };
    if (llvm::any_of(body.getOps<ReadOp>(), isElsewhere) ||
        llvm::any_of(body.getOps<WriteOp>(), isElsewhere))
      return false;
  }
  return true;
}

} // namespace tenon
