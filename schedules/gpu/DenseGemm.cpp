#include "schedules/gpu/DenseGemm.h"

#include "schedules/Description.h"
#include "schedules/Window.h"
#include "schedules/emit/Widening.h"

namespace tenon::gpu {
namespace {

/// Summing in blocks takes a second set of accumulators, so it waits until one running sum would be
/// four times less exact than ONNX Runtime, which sums 128 terms at a time, or 256 of a matmul's
/// weight.
constexpr int64_t longestSum = 384, longestSumOfWeight = 768, blockTerms = 128;

/// To find a tap of a window, and to test it against the padding.
constexpr double tapInstructions = 4;

} // namespace

bool isDenseGemm(Operation *op) {
  return isa<MatmulOp, ConvOp>(op) && !isDepthwise(op) && hasFixedWindow(op) &&
         (multipliesBytes(op) || elementOf(op->getOperand(0)).isF32());
}

Tiling denseTiling(Operation *op, const TileKnobs<int64_t> &knobs, int64_t slices) {
  GemmShape shape = gemmOf(op);
  return {shape.batch, shape.m, shape.n, knobs, slices};
}

LayoutPreferences densePreferences(Workload workload, const Tiling &tiling) {
  Operation *op = workload.op;
  ArrayRef<Extent> shape = shapeOf(op->getResult(0));
  bool isConv = isa<ConvOp>(op);
  LayoutPreferences preferences{isConv ? Layout::blocked(shape, 1, 0, 1) : Layout::plain(shape)};
  if (packableWeight(op))
    preferences.packing = PanelPacking{tiling.tileColumns(), isConv ? tiling.batch.fixed() : 1,
                                       narrowingFor(op, workload.target)};
  return preferences;
}

SumBlocking denseBlocking(const WorkGroup &kernel, Extent rounds, int64_t terms) {
  bool hasWeight = isa<MatmulOp>(kernel.op) && choiceOf(kernel.op).preferences.packing;
  if ((rounds * terms).highest() <= (hasWeight ? longestSumOfWeight : longestSum))
    return SumBlocking::none();
  // Each further level of blocks would take another set of accumulators, so an open K has just one.
  int64_t block = ceilDiv(blockTerms, terms);
  return {rounds.isOpen() ? block + 1 : rounds.fixed(), block};
}

double instructionsForA(Operation *op) {
  return instructionsForB + (isa<ConvOp>(op) ? tapInstructions : 0);
}

} // namespace tenon::gpu
