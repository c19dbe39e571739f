#include "schedules/nest/Tiling.h"

#include "schedules/emit/LaneAnalysis.h"
#include "schedules/emit/ScalarBody.h"

namespace tenon {

bool Tiling::applies(Operation *op) {
  auto compute = dyn_cast<ComputeOp>(op);
  auto isPadded = llvm::IsaPred<mlir::TypedAttr>;
  if (!compute || compute.getReduction().empty() || llvm::any_of(compute.getFills(), isPadded))
    return false;
  Region &body = compute.getBody();
  SmallVector<Value> elements(body.getArguments().take_front(compute.getInputs().size()));
  return llvm::none_of(llvm::seq(rankOf(compute) + std::ssize(compute.getReduction())),
                       [&](int64_t axis) { return LaneAnalysis(body, axis, elements).diverges(); });
}

int64_t Tiling::sizeAlong(int64_t axis) const {
  return (axis == vectors.axis ? vectors.count * width : 1) * (axis == rows.axis ? rows.count : 1) *
         (axis == columns.axis ? columns.count : 1);
}

Extent Tiling::tripsAlong(int64_t axis) const {
  return ceilDiv(computation.extents[axis], sizeAlong(axis));
}

Integers Tiling::reductionLoops() const {
  Integers axes = llvm::to_vector<5>(llvm::seq(computation.rank, computation.axisCount()));
  llvm::erase(axes, innerAxis);
  axes.push_back(innerAxis);
  return axes;
}

Integers Tiling::unrolling() const {
  Integers loops = reductionLoops(), steps(loops.size(), 1);
  int64_t left = unroll;
  for (auto [axis, count] : llvm::reverse(llvm::zip(loops, steps))) {
    Extent trips = tripsAlong(axis);
    count = trips.isFixed() ? std::min(left, trips.fixed()) : left;
    left /= count;
  }
  return steps;
}

bool Tiling::slides(const Access &access, int64_t a, int64_t b) {
  return a != b && access.uses(a) && llvm::all_of(access.indices, [&](const AffineIndex &index) {
           return std::abs(index.coefficients[a]) == std::abs(index.coefficients[b]);
         });
}

int64_t Tiling::loadsOf(const Access &access) const {
  int64_t loads = 1;
  for (TileSide side : {rows, columns, vectors})
    loads *= access.uses(side.axis) ? side.count : 1;
  return loads;
}

bool Tiling::isLegal() const {
  auto exceeds = [&](int64_t axis, int64_t positions) {
    return computation.extents[axis].isFixed() && positions > computation.extents[axis];
  };
  auto fits = [&](TileSide side) {
    return side.count == 1 ? side.axis == 0
                           : side.axis != vectors.axis && !exceeds(side.axis, side.count);
  };
  auto isDiagonal = [&](const Access &it) { return it.dimensionsAlong(vectors.axis).size() > 1; };
  return fits(rows) && fits(columns) && !exceeds(vectors.axis, (vectors.count - 1) * width + 1) &&
         (columns.count == 1 || (rows.count > 1 && rows.axis != columns.axis)) &&
         llvm::none_of(computation.accesses, isDiagonal);
}

bool interleavesTerms(Region &body, const Target &target) {
  constexpr int64_t longTerm = 16;
  return target.device == Device::Cpu && operationsIn(body) >= longTerm;
}

Operation *lastAdditionIn(Region &body) {
  Type term = body.front().back().getOperand(0).getType();
  for (Operation &op : llvm::reverse(body.front()))
    if (isa<mlir::arith::AddFOp, mlir::arith::SubFOp>(op) && op.getResult(0).getType() == term)
      return &op;
  return nullptr;
}

} // namespace tenon
