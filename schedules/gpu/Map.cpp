// Maps and programs. "gpu_map" gives a work-item one vector of the result, in the order of the
// result's memory, or four under one another if an input has to be transposed. "plain" gives it one
// position, and takes any body.
#include "schedules/Description.h"
#include "schedules/emit/MapBuffers.h"
#include "schedules/emit/ScalarBody.h"
#include "schedules/gpu/Algorithms.h"

namespace tenon::gpu {
namespace {

constexpr int64_t plainGroup = 64;

Work workOf(Operation *op, int64_t items, int64_t width) {
  constexpr int64_t placing = 16;
  int64_t tensors = op->getNumOperands() + 1;
  return {.groups = ceilDiv(countOf(gridOf(op)), items * width),
          .items = items,
          .operations =
              static_cast<double>(placing + 4 * tensors + width * operationsIn(op->getRegion(0))),
          .waits = 1,
          .globalBytes = static_cast<double>(items * width * tensors * 4),
          .unrolled = width};
}

class VectorMap : public GpuAlgorithm {
  StringRef name() const override { return "gpu_map"; }

  bool applies(Workload workload) const override {
    auto map = dyn_cast<MapOp>(workload.op);
    return map && isVectorizable(map.getBody());
  }

  std::vector<Knob> knobs(Workload) const override {
    return {{"width", {1, 2, 4}}, {"items", {32, 64, 128, 256}}};
  }

  Work work(Operation *op, const Schedule &schedule) const override {
    return workOf(op, schedule["items"], schedule["width"]);
  }

  void generate(WorkGroup &kernel, const Schedule &schedule) const override {
    MapBuffers map(kernel);
    Shape shape = map.buffers.destination.layout().shape();
    bool transposes = llvm::any_of(map.buffers.sources, [&](const Buffer &source) {
      return source.isAcross(map.down, map.across);
    });
    int64_t width = widthFor(shape[map.across], schedule["width"]);
    int64_t height = transposes ? widthFor(shape[map.down], width) : 1;
    shape[map.across] /= width;
    shape[map.down] /= height;

    SmallVector<int64_t> order = memoryOrder(map.buffers.destination.layout());
    Shape grid(llvm::map_range(order, [&](int64_t d) { return shape[d]; }));
    kernel.forEachPoint(grid, schedule["items"], [&](const Point &place) {
      Point origin(shape.size());
      for (auto [d, index] : llvm::zip(order, place))
        origin[d] = index * (d == map.across ? width : d == map.down ? height : 1);
      map.buffers.applyTo(origin, {map.down, height}, {map.across, width, width}, map);
    });
  }
};

class PlainItems : public GpuAlgorithm {
  StringRef name() const override { return "plain"; }
  bool applies(Workload workload) const override { return isa<MapOp, ProgramOp>(workload.op); }
  std::vector<Knob> knobs(Workload) const override { return {}; }
  Work work(Operation *op, const Schedule &) const override { return workOf(op, plainGroup, 1); }

  void generate(WorkGroup &kernel, const Schedule &) const override {
    kernel.forEachPoint(gridOf(kernel.op), plainGroup,
                        [&](const Point &point) { emitPosition(kernel, point); });
  }
};

} // namespace

const GpuAlgorithm &vectorMap() {
  static const VectorMap algorithm;
  return algorithm;
}

const GpuAlgorithm &plainItems() {
  static const PlainItems algorithm;
  return algorithm;
}

} // namespace tenon::gpu
