#include "schedules/gpu/gemm/DenseGemm.h"

#include "schedules/Description.h"
#include "schedules/Window.h"
#include "schedules/emit/Widening.h"
#include "schedules/gpu/gemm/BlockWeight.h"

namespace tenon::gpu {
namespace {

/// Summing in blocks costs a second set of accumulators. So it is used only for a K at which one
/// running sum would have four times the error of ONNX Runtime. That sums 128 terms at a time, or
/// 256 in a matmul with a constant B.
constexpr int64_t longestSum = 384, longestSumOfWeight = 768, blockTerms = 128;

/// To find a tap of a window, and to test it against the padding.
constexpr double tapInstructions = 4;

} // namespace

bool isDenseGemm(Operation *op) {
  if (isPlainBlockMatmul(op))
    return true;
  return isa<MatmulOp, ConvOp>(op) && !isDepthwise(op) && hasFixedWindow(op) &&
         (multipliesBytes(op) || elementOf(op->getOperand(0)).isF32());
}

bool hasConstantB(Operation *op) {
  return llvm::isa_and_nonnull<ConstantOp, PackedOp>(rootOf(op->getOperand(1)).getDefiningOp());
}

GemmTiling denseTiling(Operation *op, const TileKnobs<int64_t> &knobs, SplitK splitK) {
  GemmShape shape = gemmOf(op);
  return {shape.batch, shape.m, shape.n, knobs, splitK};
}

LayoutPreferences densePreferences(Workload workload, const GemmTiling &tiling) {
  Operation *op = workload.op;
  ArrayRef<Extent> shape = shapeOf(op->getResult(0));
  bool isConv = isa<ConvOp>(op);
  LayoutPreferences preferences{isConv ? Layout::blocked(shape, 1, 0, 1) : Layout::plain(shape)};
  // Each tap reads the input again, which repays a copy that lets it do so in vectors.
  ArrayRef<Extent> input = shapeOf(op->getOperand(0));
  if (isConv && widthFor(input[1] / tiling.batch) == widestVector)
    preferences.input = Layout::blocked(input, 1, 0, 1);
  if (packableWeight(op))
    preferences.packing = PanelPacking{tiling.tileColumns(), isConv ? tiling.batch.fixed() : 1,
                                       narrowingFor(op, workload.target)};
  return preferences;
}

SumBlocking denseBlocking(Operation *op, Extent rounds, int64_t terms) {
  if ((rounds * terms).highest() <=
      (!isa<ConvOp>(op) && hasConstantB(op) ? longestSumOfWeight : longestSum))
    return SumBlocking::none();
  // Each further level of blocks would take another set of accumulators, so an open K has just one.
  int64_t block = ceilDiv(blockTerms, terms);
  return {rounds.isOpen() ? block + 1 : rounds.fixed(), block};
}

void reduceSplits(WorkGroup &kernel, const GemmTiling &tiling) {
  Buffer partials = partialSums(kernel, tiling);
  forEachResultVector(kernel, tiling, [&](const Index &matrix, const Point &point, Lanes lanes) {
    auto load = [&](const Index &split) {
      return partials.fixed({split, matrix}).load(point, lanes);
    };
    Values total =
        kernel.loop({1, tiling.runtimeSplits()}, {load(0)},
                    [&](const Index &split, Values sum) { return Values{sum[0] + load(split)}; });
    Operands(kernel, matrix).epilogue.store(total, point, 0, lanes);
  });
}

double instructionsForA(Operation *op) {
  return instructionsForB + (isa<ConvOp>(op) ? tapInstructions : 0);
}

} // namespace tenon::gpu
