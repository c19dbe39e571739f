#include "schedules/cpu/nest/PartialResults.h"

#include "schedules/emit/VectorMath.h"

namespace tenon {
namespace {

Layout layoutOfPartials(const NestPlan &plan) {
  const Tiling &tiling = plan.tiling;
  Shape shape(tiling.computation.shape());
  for (int64_t axis : llvm::concat<const int64_t>(plan.batch, plan.outer))
    shape[axis] = tiling.sizeAlong(axis);
  if (tiling.computation.isReduction(tiling.vectors.axis))
    return Layout::plain(shape);
  return Layout::blocked(shape, tiling.vectors.axis, 0, 0);
}

} // namespace

PartialResults::PartialResults(Kernel &kernel, const NestPlan &plan)
    : kernel_(kernel), plan_(plan),
      scratch_(
          kernel.scratch(layoutOfPartials(plan), termOf(cast<ComputeOp>(kernel.op)).getType())) {}

TileRows PartialResults::resume(const Box &section, TileRows rows) const {
  Values saved =
      bufferFor(section).load(rows.corner, {rows.axis, std::ssize(rows.values)}, rows.lanes);
  Expr isFirst = equal(kernel_.value(section.start[plan_.sectionAxis]), 0);
  for (auto [value, earlier] : llvm::zip_equal(rows.values, saved)) {
    Expr both = vectorCombine(plan_.tiling.computation.combiner,
                              kernel_.splat(earlier, widthOf(value)), value);
    value = select(isFirst, value, both);
  }
  return rows;
}

void PartialResults::save(const Box &section, const TileRows &rows) const {
  bufferFor(section).store(rows.values, rows.corner, rows.axis, rows.lanes);
}

Buffer PartialResults::bufferFor(const Box &section) const {
  Buffer buffer = scratch_;
  for (int64_t axis : llvm::concat<const int64_t>(plan_.batch, plan_.outer))
    buffer = buffer.from(axis, section.start[axis] * -1);
  return buffer;
}

} // namespace tenon
