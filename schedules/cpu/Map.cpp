// Maps, in vectors. The result is cut into rectangles. Their columns run along its inner dimension,
// and their rows along that of a transposed input, or else along its next.
//
//   for each rectangle of this task:
//     for each row:
//       for each `unroll` vectors:  load the inputs, run the body, store
#include "schedules/cpu/Algorithms.h"
#include "schedules/cpu/Tasks.h"
#include "schedules/emit/LaneAnalysis.h"
#include "schedules/emit/MapBuffers.h"
#include "schedules/emit/ScalarBody.h"
#include "schedules/model/Costs.h"

namespace tenon {
namespace {

template <typename T>
struct MapKnobs {
  T unroll; ///< vectors in the body of the inner loop
  T tasks;

  void forEach(auto &&knob) {
    knob("unroll", unroll);
    knob("tiles", tasks);
  }
};

/// For each vector: the store, and the counting of the loops.
constexpr double cyclesPerVector = 2;

double cyclesOf(Workload workload) {
  auto map = cast<MapOp>(workload.op);
  const MachineModel &machine = workload.target.machine;
  double arithmetic = real(operationsIn(map.getBody())) / machine.fmasPerCycle;
  double loads = real(map->getNumOperands()) / machine.loadsPerCycle;
  return real(ceilDiv(productOf(shapeOf(map)), workload.target.lanes)) *
         (cyclesPerVector + arithmetic + loads);
}

/// Short bodies are repeated to hide the loop's counting. A long one hides it by itself.
int64_t defaultUnroll(int64_t operations) {
  constexpr int64_t shortBody = 8, longBody = 40;
  if (operations <= shortBody)
    return 4;
  return operations <= longBody ? 2 : 1;
}

/// Whether lanes along `dimension` take one path through the body, as far as is known before
/// layouts are chosen.
bool isVectorizableAlong(MapOp map, int64_t dimension) {
  SmallVector<Value> varying;
  for (auto [argument, input] : llvm::zip(map.getBody().getArguments(), map.getInputs()))
    if (auto layout = layoutOf(input); !layout || !layout->isUniformAlong(dimension))
      varying.push_back(argument);
  return !LaneAnalysis(map.getBody(), dimension, varying).diverges();
}

/// How many times more lanes a register has for a map that handles nothing as wide as a float32.
int64_t narrownessOf(const Kernel &kernel) {
  constexpr int64_t floatBits = 32;
  // OpenCL C has no vectors of so many lanes.
  if (kernel.target.device != Device::Cpu)
    return 1;
  int64_t widest = 0;
  auto widen = [&](Type type) { widest = std::max<int64_t>(widest, type.getIntOrFloatBitWidth()); };
  for (const Buffer &argument : kernel.arguments)
    widen(argument.element());
  for (Operation &op : kernel.op->getRegion(0).getOps())
    llvm::for_each(op.getResultTypes(), widen);
  return std::max<int64_t>(floatBits / widest, 1);
}

/// The size of each, but for those at the edges.
struct Rectangles {
  int64_t rows, columns;
};

Rectangles rectanglesOf(const MapBuffers &map, int64_t tasks) {
  constexpr int64_t mostElements = 4096; // an input's and the result's then fit in L1 together
  constexpr int64_t columnStep = 64;     // whole vectors on every target
  constexpr int64_t rowStep = 8;         // whole groups of the rows that are transposed together
  constexpr int64_t fewestRows = 16;     // a whole cache line of a transposed input

  Shape shape = map.buffers.destination.layout().shape();
  auto largest = [&](int64_t d) { return std::max<int64_t>(shape[d].highest(), 1); };
  int64_t allRows = largest(map.down), allColumns = largest(map.across);
  int64_t elements = mostElements;
  if (isFixed(shape))
    elements = std::min(elements, roundUp(ceilDiv(countOf(shape), tasks), columnStep));
  int64_t widest = elements / std::min(allRows, fewestRows) / columnStep * columnStep;
  int64_t columns = std::min(allColumns, std::max(columnStep, widest));
  // A narrow rectangle of several rows has its lanes along the rows.
  int64_t rows =
      map.isVectorizableAlong(map.down) ? roundUp(ceilDiv(elements, columns), rowStep) : 1;
  return {rows, columns};
}

class VectorMap : public TypedAlgorithm<MapKnobs, Kernel> {
  StringRef name() const override { return "map"; }

  bool applies(Workload workload) const override {
    auto map = dyn_cast<MapOp>(workload.op);
    if (!map)
      return false;
    return isVectorizable(map.getBody()) || llvm::any_of(llvm::seq(rankOf(map)), [&](int64_t d) {
             return shapeOf(map)[d].highest() > 1 && isVectorizableAlong(map, d);
           });
  }

  Space space(Workload) const override { return {.unroll = {1, 2, 4, 8}, .tasks = taskCounts()}; }

  Knobs defaultKnobs(Workload workload) const override {
    return {.unroll = defaultUnroll(operationsIn(workload.op->getRegion(0))),
            .tasks = defaultTasks(workload.target, cyclesOf(workload))};
  }

  Estimate estimate(Workload workload, const Knobs &knobs) const override {
    return {.time = elapsedTime(workload.target, {.compute = cyclesOf(workload)}, knobs.tasks),
            .tasks = knobs.tasks,
            .unrolled = knobs.unroll};
  }

  void generate(Kernel &kernel, const Knobs &knobs) const override {
    MapBuffers map(kernel);
    const Layout &layout = map.buffers.destination.layout();
    int64_t width =
        map.isVectorizableAlong(map.across) ? kernel.target.lanes * narrownessOf(kernel) : 1;
    Rectangles rectangles = rectanglesOf(map, knobs.tasks);

    // Rectangles are numbered in the order of memory.
    SmallVector<int64_t> outer = memoryOrder(layout);
    outer.pop_back();
    llvm::erase(outer, map.down);
    Shape shape = layout.shape();
    Shape counts(llvm::map_range(outer, [&](int64_t d) { return shape[d]; }));
    counts.append({ceilDiv(shape[map.down], rectangles.rows),
                   ceilDiv(shape[map.across], rectangles.columns)});

    forEachInTask(kernel, knobs.tasks, counts, [&](const Point &place) {
      Point origin(shape.size());
      for (auto [d, index] : llvm::zip(outer, place))
        origin[d] = index;
      auto inRows = [&](const Index &row, const Index &rows) {
        inPiece(kernel, shape[map.across], rectangles.columns, place.back(),
                [&](const Index &column, const Index &columns) {
                  Point corner = moved(moved(origin, map.down, row), map.across, column);
                  map.buffers.sweep(kernel, corner, {map.down, rows}, {map.across, columns}, map,
                                    width, knobs.unroll);
                });
      };
      inPiece(kernel, shape[map.down], rectangles.rows, place[outer.size()], inRows);
    });
  }
};

} // namespace

const CpuAlgorithm &vectorMap() {
  static const VectorMap algorithm;
  return algorithm;
}

} // namespace tenon
