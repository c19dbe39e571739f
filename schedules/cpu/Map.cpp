// Maps, in vectors. The result is cut into rectangles, whose sides are its own inner dimension and
// that of a transposed input, or else its next.
//
//   for each rectangle of this tile:  for row:  for vector:  store(body(loads))
#include "schedules/cpu/Algorithms.h"
#include "schedules/emit/MapBuffers.h"
#include "schedules/emit/ScalarBody.h"
#include "schedules/model/Costs.h"

namespace tenon {
namespace {

constexpr Extent rectangleElements = 4096;

double cyclesOf(MapOp map, int64_t lanes) {
  return static_cast<double>(ceilDiv(countOf(shapeOf(map)), lanes)) *
         (2 + static_cast<double>(operationsIn(map.getBody()) + map->getNumOperands()) / 2);
}

class VectorMap : public CpuAlgorithm {
  StringRef name() const override { return "map"; }

  bool applies(Workload workload) const override {
    auto map = dyn_cast<MapOp>(workload.op);
    return map && isVectorizable(map.getBody());
  }

  std::vector<Knob> knobs(Workload workload) const override {
    return {{"unroll", {1, 2, 4, 8}}, {"tiles", countsUpTo(1024)}};
  }

  Schedule defaultSchedule(Workload workload) const override {
    auto map = cast<MapOp>(workload.op);
    int64_t operations = operationsIn(map.getBody());
    int64_t tiles = tasksFor(workload.target, cyclesOf(map, workload.target.lanes));
    return {"map",
            {{"unroll", operations <= 8    ? 4
                        : operations <= 40 ? 2
                                           : 1},
             {"tiles", std::min<int64_t>(tiles, 1024)}}};
  }

  Estimate estimate(Workload workload, const Schedule &schedule) const override {
    double cycles = cyclesOf(cast<MapOp>(workload.op), workload.target.lanes);
    return {.time = elapsedTime(workload.target, {.compute = cycles}, schedule["tiles"]),
            .tasks = schedule["tiles"],
            .unrolled = schedule["unroll"]};
  }

  void generate(Kernel &kernel, const Schedule &schedule) const override {
    MapBuffers map(kernel);
    const Elementwise &buffers = map.buffers;
    int64_t across = map.across, down = map.down;
    SmallVector<int64_t> outer = memoryOrder(buffers.destination.layout());
    outer.pop_back();
    llvm::erase(outer, down);

    Shape shape = buffers.destination.layout().shape();
    Extent elements =
        std::min(rectangleElements, roundUp(ceilDiv(countOf(shape), schedule["tiles"]), 64));
    Extent width =
        std::min(shape[across],
                 std::max<Extent>(64, elements / std::min<Extent>(shape[down], 16) / 64 * 64));
    Chunks columns = Chunks::fixed(shape[across], width);
    Chunks rows = Chunks::fixed(shape[down], roundUp(ceilDiv(elements, width), 8));
    Shape counts(llvm::map_range(outer, [&](int64_t d) { return shape[d]; }));
    counts.append({rows.count(), columns.count()});

    int64_t tiles = std::min(schedule["tiles"], countOf(counts));
    kernel.loop(
        kernel.share(kernel.task(tiles)[0], tiles, countOf(counts)), [&](const Index &number) {
          Point place = kernel.split(number, counts), origin(shape.size());
          for (auto [d, index] : llvm::zip(outer, place))
            origin[d] = index;
          Index row = place[outer.size()], column = place.back();
          kernel.loop(rows, {row, row + 1}, [&](const Chunk &band) {
            kernel.loop(columns, {column, column + 1}, [&](const Chunk &run) {
              buffers.sweep(kernel, moved(moved(origin, down, band.start), across, run.start),
                            {down, band.size}, {across, run.size}, map, kernel.target.lanes,
                            schedule["unroll"]);
            });
          });
        });
  }
};

} // namespace

const CpuAlgorithm &vectorMap() {
  static const VectorMap algorithm;
  return algorithm;
}

} // namespace tenon
