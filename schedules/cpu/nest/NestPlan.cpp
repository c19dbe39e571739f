#include "schedules/cpu/nest/NestPlan.h"

#include "schedules/model/Bytes.h"

namespace tenon {

Tiling tilingOf(const Computation &computation, const NestKnobs<int64_t> &knobs, Type term,
                const Target &target) {
  int64_t width =
      std::max<int64_t>(target.lanes * floatBytes / std::max(bytesOf(term), floatBytes), 1);
  if (Extent extent = computation.extents[knobs.vectorAxis]; extent.isFixed())
    width = std::min<int64_t>(width, llvm::PowerOf2Ceil(extent.fixed()));
  return {.computation = computation,
          .rows = {knobs.rowAxis, knobs.rows},
          .columns = {knobs.columnAxis, knobs.columns},
          .vectors = {knobs.vectorAxis, knobs.vectors},
          .width = width,
          .innerAxis = knobs.innerAxis,
          .unroll = knobs.unroll};
}

bool canStage(const Tiling &tiling, const Access &access) {
  const Computation &computation = tiling.computation;
  int64_t axis = tiling.vectors.axis;
  Integers along = access.dimensionsAlong(axis);
  if (computation.isReduction(axis) || along.size() != 1 || access.indices.size() < 2)
    return false;
  const AffineIndex &index = access.indices[along.front()];
  return index.coefficients[axis] == 1 &&
         llvm::none_of(index.axes(), [&](int64_t it) { return computation.isReduction(it); });
}

NestPlan::NestPlan(const Tiling &tiling, const NestKnobs<int64_t> &knobs)
    : tiling(tiling), knobs(knobs) {
  const Computation &computation = tiling.computation;
  ArrayRef<Access> accesses = computation.accesses;
  for (int64_t axis = 0; axis < computation.rank; ++axis) {
    bool isShared = llvm::all_of(accesses, [&](const Access &it) { return it.uses(axis); });
    if (computation.extents[axis] != 1)
      (isShared ? batch : accesses[knobs.kept].uses(axis) ? outer : inner).push_back(axis);
  }
  // With nothing to use again, a plain loop still saves finding each tile's place anew.
  if (Integers &last = outer.empty() ? batch : outer; inner.empty() && !last.empty())
    inner.push_back(last.pop_back_val());
  auto trips = [&](int64_t axis) {
    Extent count = tiling.tripsAlong(axis);
    return std::pair(count.isOpen(), count.typical());
  };
  if (!inner.empty())
    bandAxis = *std::ranges::max_element(inner, {}, trips);
}

Extent NestPlan::bands() const {
  return bandAxis && knobs.band > 0 ? ceilDiv(tiling.tripsAlong(*bandAxis), knobs.band) : 1;
}

Shape NestPlan::grid() const {
  auto trips = [&](int64_t axis) { return tiling.tripsAlong(axis); };
  Shape grid(llvm::map_range(batch, trips));
  grid.push_back(bands());
  llvm::append_range(grid, llvm::map_range(outer, trips));
  return grid;
}

bool NestPlan::isStaged(const Access &access) const {
  return knobs.staging && canStage(tiling, access) &&
         llvm::none_of(inner, [&](int64_t axis) { return access.uses(axis); });
}

Shape NestPlan::panelOf(const Access &access) const {
  const Computation &computation = tiling.computation;
  Shape sizes = computation.extents;
  for (int64_t axis = 0; axis < computation.rank; ++axis)
    sizes[axis] = tiling.sizeAlong(axis);
  return Shape(llvm::map_range(access.indices, [&](const AffineIndex &index) {
    return maximum(index.high(sizes) - index.low(sizes) + 1, 1);
  }));
}

} // namespace tenon
