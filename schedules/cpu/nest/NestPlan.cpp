#include "schedules/cpu/nest/NestPlan.h"

#include "ir/weights/Constants.h"
#include "schedules/model/Bytes.h"

namespace tenon {
namespace {

/// The sections' sums are added one after another, so more of them would lose accuracy.
constexpr int64_t mostSections = 256;

/// What a lane takes: as much as an accumulator, or as a wider value of the term up to a float32.
int64_t laneBytesOf(ComputeOp op, const Target &target) {
  // OpenCL C has no vectors of 32 lanes.
  int64_t bytes = target.device == Device::Cpu ? 1 : floatBytes;
  for (Operation &inner : op.getBody().front())
    for (Type type : inner.getOperandTypes())
      if (type.isIntOrFloat())
        bytes = std::max(bytes, std::min<int64_t>(type.getIntOrFloatBitWidth() / 8, floatBytes));
  return std::max(bytes, bytesOf(termOf(op).getType()));
}

/// An open extent may be any size.
auto lengthOf(Extent extent) { return std::pair(extent.isOpen(), extent.typical()); }

int64_t longestReductionAxis(const Computation &computation) {
  ArrayRef<Extent> reduction = computation.reduction();
  return std::ranges::max_element(reduction, {}, lengthOf) - computation.extents.begin();
}

} // namespace

Tiling tilingOf(ComputeOp op, const Computation &computation, const NestKnobs<int64_t> &knobs,
                const Target &target) {
  int64_t width = std::max<int64_t>(target.lanes * floatBytes / laneBytesOf(op, target), 1);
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

bool isPacked(const Tiling &tiling, const Access &access) {
  int64_t axis = tiling.vectors.axis;
  if (!canStage(tiling, access) || tiling.computation.extents[axis].isOpen())
    return false;
  const AffineIndex &index = access.indices[access.dimensionsAlong(axis).front()];
  return index.axes().size() == 1 && index.offset == 0 && viewConstant(access.tensor);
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
  auto trips = [&](int64_t axis) { return lengthOf(tiling.tripsAlong(axis)); };
  if (!inner.empty())
    bandAxis = *std::ranges::max_element(inner, {}, trips);
  sectionAxis = longestReductionAxis(computation);
}

Extent NestPlan::bands() const {
  return bandAxis && knobs.band > 0 ? ceilDiv(tiling.tripsAlong(*bandAxis), knobs.band) : 1;
}

Extent NestPlan::depth() const {
  Extent extent = tiling.computation.extents[sectionAxis];
  return knobs.depth > 0 ? maximum(ceilDiv(extent, mostSections), knobs.depth) : extent;
}

Extent NestPlan::sections() const {
  Extent extent = tiling.computation.extents[sectionAxis];
  return knobs.depth > 0 ? maximum(ceilDiv(extent, depth()), 1) : 1;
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
  sizes[sectionAxis] = depth();
  return Shape(llvm::map_range(access.indices, [&](const AffineIndex &index) {
    return maximum(index.high(sizes) - index.low(sizes) + 1, 1);
  }));
}

} // namespace tenon
