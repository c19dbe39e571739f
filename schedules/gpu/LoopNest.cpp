// Any `tenon.compute`. A work-item computes one register tile, straight from global memory.
// Neighbouring work-items lie along the last axis of the result, and so do a tile's vectors.
#include "schedules/emit/ScalarBody.h"
#include "schedules/gpu/GpuAlgorithm.h"
#include "schedules/nest/TileEmitter.h"

namespace tenon::gpu {
namespace {

template <typename T>
struct NestKnobs {
  T rowAxis, rows; ///< the tile's height, and the axis that it runs along
  T width;         ///< elements in a work-item's vector
  T unroll;        ///< steps of the reduction in the loop's body
  T items;         ///< work-items in a group

  void forEach(auto &&knob) {
    knob("row_axis", rowAxis);
    knob("rows", rows);
    knob("width", width);
    knob("unroll", unroll);
    knob("items", items);
  }
};

// Instructions, counted roughly: to find the work-item's position, for a load, and for a loop.
constexpr int64_t indexingInstructions = 16, loadInstructions = 2, loopInstructions = 3;

/// The last axis of the result that has more than one position.
int64_t laneAxisOf(const Computation &computation) {
  int64_t axis = computation.rank - 1;
  while (axis > 0 && computation.extents[axis] == 1)
    --axis;
  return axis;
}

/// What cannot be done is left out, so that every combination of knobs is legal.
Tiling tilingOf(const Computation &computation, const NestKnobs<int64_t> &knobs) {
  int64_t axis = laneAxisOf(computation);
  Tiling tiling{.computation = computation,
                .vectors = {axis, 1},
                .width = widthFor(computation.extents[axis], knobs.width),
                .innerAxis = computation.axisCount() - 1,
                .unroll = knobs.unroll};
  if (!tiling.isLegal())
    tiling.width = 1;
  if (knobs.rowAxis != axis)
    tiling.rows = {knobs.rowAxis,
                   std::min(knobs.rows, computation.extents[knobs.rowAxis].highest())};
  return tiling;
}

Shape gridOf(const Tiling &tiling) {
  return Shape(llvm::map_range(llvm::seq(tiling.computation.rank),
                               [&](int64_t axis) { return tiling.tripsAlong(axis); }));
}

class LoopNest : public GpuAlgorithm<NestKnobs> {
  StringRef name() const override { return "gpu_nest"; }
  bool applies(Workload workload) const override { return Tiling::applies(workload.op); }

  Space space(Workload workload) const override {
    Computation computation = Computation::of(cast<ComputeOp>(workload.op));
    auto axes = llvm::seq(computation.rank);
    return {.rowAxis = {axes.begin(), axes.end()},
            .rows = {1, 2, 4, 8},
            .width = widthsFor(computation.extents[laneAxisOf(computation)]),
            .unroll = {1, 2, 4, 8},
            .items = groupSizes(workload)};
  }

  Space defaultSpace(Workload workload) const override {
    Space space = this->space(workload);
    restrictTo(space.unroll, loadsInFlight);
    return space;
  }

  Work work(Workload workload, const Knobs &knobs) const override {
    auto op = cast<ComputeOp>(workload.op);
    Computation computation = Computation::of(op);
    Tiling tiling = tilingOf(computation, knobs);
    double loads = 0, floats = 0;
    for (const Access &access : computation.accesses) {
      int64_t count = tiling.loadsOf(access), lanes = tiling.width;
      bool varies = access.uses(tiling.vectors.axis);
      bool isContiguous = varies && access.indices.back().coefficients[tiling.vectors.axis] == 1;
      loads += real(count * (varies && !isContiguous ? lanes : 1));
      // What does not vary along the lanes is fetched once for the whole group.
      floats += real(count * (varies ? lanes * knobs.items : 1));
    }
    int64_t results = tiling.accumulators() * tiling.width;
    int64_t operations = results * (operationsIn(op.getBody()) + 1);
    double steps = real(typicalOf(productOf(computation.reduction())));
    double perStep =
        real(operations) + loadInstructions * loads + real(loopInstructions) / real(knobs.unroll);
    return {.groups = ceilDiv(typicalOf(productOf(gridOf(tiling))), knobs.items),
            .items = knobs.items,
            .instructions =
                indexingInstructions + steps * perStep + real(results) * epilogueInstructions(op),
            .memoryStalls = steps / real(knobs.unroll) + 1,
            .globalBytes = (steps * floats + real(results * knobs.items)) * floatBytes,
            .registers = 2 * results + tiling.width * std::ssize(computation.accesses),
            .unrolled = operations / tiling.width * knobs.unroll,
            .loadsPerStep = loads / real(results)};
  }

  LayoutPreferences preferences(Workload workload, const Knobs &) const override {
    return {Layout::plain(shapeOf(workload.op->getResult(0)))};
  }

  void generate(WorkGroup &kernel, const Knobs &knobs) const override {
    Computation computation = Computation::of(cast<ComputeOp>(kernel.op));
    Tiling tiling = tilingOf(computation, knobs);
    ArrayRef<Buffer> inputs = ArrayRef(kernel.arguments).take_front(computation.accesses.size());
    kernel.forEachPoint(gridOf(tiling), knobs.items, [&](const Point &place) {
      auto own = llvm::map_to_vector<4>(place, [](const Index &it) { return Range(it, it + 1); });
      forEachTile(kernel, tiling, llvm::to_vector(llvm::seq(computation.rank)), own,
                  Box::of(computation),
                  [&](const Box &tile) { emitTile(kernel, tiling, inputs, tile); });
    });
  }
};

} // namespace

const GpuGenerator &loopNest() {
  static const LoopNest algorithm;
  return algorithm;
}

} // namespace tenon::gpu
