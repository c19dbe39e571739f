// Maps and programs. "gpu_map" gives a work-item one vector of the result, in the order of the
// result's memory, or four under one another if an input has to be transposed. "plain" gives it one
// position, and takes any body.
#include "schedules/Description.h"
#include "schedules/emit/MapBuffers.h"
#include "schedules/emit/ScalarBody.h"
#include "schedules/gpu/GpuAlgorithm.h"

namespace tenon::gpu {
namespace {

template <typename T>
struct MapKnobs {
  T width; ///< elements in a work-item's vector
  T items; ///< work-items in a group

  void forEach(auto &&knob) {
    knob("width", width);
    knob("items", items);
  }
};

/// One warp: a plain body may branch, and a larger group would gain nothing.
int64_t plainGroupOf(const Target &target) {
  return std::min(target.gpu->warpItems, target.gpu->mostDefaultItems);
}

// Instructions, counted roughly: to find the work-item's position, and to load or store there.
constexpr int64_t indexingInstructions = 16, accessInstructions = 4;

Work workOf(Operation *op, int64_t items, int64_t width) {
  int64_t tensors = op->getNumOperands() + 1;
  return {.groups = ceilDiv(typicalOf(productOf(gridOf(op))), items * width),
          .items = items,
          .instructions = real(indexingInstructions + accessInstructions * tensors +
                               width * operationsIn(op->getRegion(0))),
          .memoryStalls = 1,
          .globalBytes = real(items * width * tensors * floatBytes),
          .unrolled = width};
}

class VectorMap : public GpuAlgorithm<MapKnobs> {
  StringRef name() const override { return "gpu_map"; }

  bool applies(Workload workload) const override {
    auto map = dyn_cast<MapOp>(workload.op);
    return map && isVectorizable(map.getBody());
  }

  Space space(Workload workload) const override {
    return {.width = {1, 2, 4}, .items = groupSizes(workload)};
  }

  Space defaultSpace(Workload workload) const override {
    Space space = this->space(workload);
    restrictTo(space.width, widestVector);
    return space;
  }

  Work work(Workload workload, const Knobs &knobs) const override {
    return workOf(workload.op, knobs.items, knobs.width);
  }

  void generate(WorkGroup &kernel, const Knobs &knobs) const override {
    MapBuffers map(kernel);
    Shape shape = map.buffers.destination.layout().shape();
    bool transposes = llvm::any_of(map.buffers.sources, [&](const Buffer &source) {
      return source.isAcross(map.down, map.across);
    });
    int64_t width = widthFor(shape[map.across], knobs.width);
    int64_t height = transposes ? widthFor(shape[map.down], width) : 1;
    shape[map.across] /= width;
    shape[map.down] /= height;

    SmallVector<int64_t> order = memoryOrder(map.buffers.destination.layout());
    Shape grid(llvm::map_range(order, [&](int64_t d) { return shape[d]; }));
    kernel.forEachPoint(grid, knobs.items, [&](const Point &place) {
      Point origin(shape.size());
      for (auto [d, index] : llvm::zip(order, place))
        origin[d] = index;
      origin[map.across] = origin[map.across] * width;
      origin[map.down] = origin[map.down] * height;
      map.buffers.applyTo(origin, {map.down, height}, {map.across, width, width}, map);
    });
  }
};

class PlainItems : public TypedAlgorithm<NoKnobs, WorkGroup> {
  StringRef name() const override { return "plain"; }
  bool applies(Workload workload) const override { return isa<MapOp, ProgramOp>(workload.op); }
  Space space(Workload) const override { return {}; }
  Knobs defaultKnobs(Workload) const override { return {}; }

  Estimate estimate(Workload workload, const Knobs &) const override {
    Work work = workOf(workload.op, plainGroupOf(workload.target), 1);
    // An element is charged as much as a vector, so that "gpu_map" wins wherever it applies.
    work.instructions *= widestVector;
    return estimateOf(work, workload.target);
  }

  void generate(WorkGroup &kernel, const Knobs &) const override {
    kernel.forEachPoint(gridOf(kernel.op), plainGroupOf(kernel.target),
                        [&](const Point &point) { emitPosition(kernel, point); });
  }
};

} // namespace

const GpuGenerator &vectorMap() {
  static const VectorMap algorithm;
  return algorithm;
}

const GpuGenerator &plainItems() {
  static const PlainItems algorithm;
  return algorithm;
}

} // namespace tenon::gpu
