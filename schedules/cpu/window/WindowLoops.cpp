#include "schedules/cpu/window/WindowLoops.h"

#include "ir/builders/SumBlocks.h"
#include "schedules/cpu/gemm/Gemm.h"

namespace tenon {
namespace {

/// A guess, since layouts are chosen after schedules: convolutions and matmuls write channels
/// last, maps and pools keep what they are given, and a model's input has the layout it has.
bool arrivesChannelsLast(Value tensor) {
  Operation *producer = rootOf(tensor).getDefiningOp();
  while (llvm::isa_and_nonnull<MapOp, PoolOp, NormalizeOp>(producer) &&
         producer->getNumOperands() > 0) {
    tensor = producer->getOperand(0);
    producer = rootOf(tensor).getDefiningOp();
  }
  if (producer)
    return isa<ConvOp, MatmulOp, ConcatOp>(producer);
  std::optional<Layout> layout = layoutOf(tensor);
  return layout && rankOf(tensor) > 2 && layout->innerDimension() == 1;
}

} // namespace

Combiner combinerOf(Operation *op) {
  auto pool = dyn_cast<PoolOp>(op);
  return pool ? pool.getCombiner() : Combiner::Sum;
}

int64_t operationsPerTap(Operation *op) {
  constexpr int64_t passingNans = 3; // a maximum, a test and a select
  bool compares = combinerOf(op) == Combiner::Max || combinerOf(op) == Combiner::Min;
  return compares && isa<mlir::FloatType>(elementOf(op->getOperand(0))) ? passingNans : 1;
}

bool sumsRowsApart(Operation *op) {
  // A convolution's terms have either sign, so its running sum grows more slowly than a pool's.
  int64_t mostTaps = isa<PoolOp>(op) ? longestRunningSum : 4 * longestRunningSum;
  return combinerOf(op) == Combiner::Sum && Window(op).taps() > mostTaps;
}

Shape outputRowsOf(Operation *op) {
  ArrayRef<Extent> shape = shapeOf(op->getResult(0));
  Shape rows{shape[0]};
  llvm::append_range(rows, shape.drop_front(2).drop_back());
  return rows;
}

Index cornerOf(const Window &window, size_t d, const Index &output) {
  return output * window.strides[d] - window.pads[d];
}

Range tapsInside(const Emitter &emitter, const Window &window, size_t d, const Index &corner,
                 int64_t taps) {
  int64_t dilation = window.dilations[d];
  auto tapsBefore = [&](Extent position) {
    Index distance = emitter.max(Index(position) - corner, 0);
    return emitter.divide(distance + (dilation - 1), dilation).first;
  };
  return {tapsBefore(0), emitter.min(tapsBefore(window.input[d]), taps)};
}

SmallVector<Stretch> stretchesOf(const Window &window, const Chunks &runs) {
  if (window.hasOpenWidth())
    return {{0, runs.count()}};
  SmallVector<Stretch> stretches;
  int64_t number = 0, start = 0;
  bool wasInterior = false;
  for (Chunks::Group group : runs.groups) {
    for (int64_t i = 0; i < group.count; ++i, ++number, start += group.size) {
      bool isInterior = window.isInterior(start, group.size);
      if (isInterior && wasInterior)
        stretches.back().count += 1;
      else
        stretches.push_back({number, 1});
      wasInterior = isInterior;
    }
  }
  return stretches;
}

int64_t plannedOf(Extent extent) {
  constexpr int64_t planned = 64;
  return plannedSize(extent, planned);
}

double relayoutCycles(Workload workload, VectorsAlong vectors) {
  // Transposes move four elements with each load or store, and take about as long again to shuffle.
  constexpr double cyclesPerElement = 0.5;
  Value input = workload.op->getOperand(0), result = workload.op->getResult(0);
  bool isOneChannel = shapeOf(input)[1] == 1;
  if (isOneChannel || arrivesChannelsLast(input) == (vectors == VectorsAlong::Channels))
    return 0;
  return cyclesPerElement * real(productOf(shapeOf(input)) + productOf(shapeOf(result)));
}

} // namespace tenon
