#include "schedules/cpu/gemm/Matmul.h"

namespace tenon {

bool TiledMatmul::applies(Workload workload) const {
  return isa<MatmulOp>(workload.op) && elementOf(workload.op->getOperand(0)).isF32();
}

GemmShape TiledMatmul::gemmOf(Operation *op) const {
  ArrayRef<Extent> left = shapeOf(op->getOperand(0));
  return {countOf(left.drop_back(2)), left.end()[-2], left.back(), shapeOf(op->getResult(0)).back(),
          countOf(left.take_back(2)) * 4};
}

LayoutPreferences TiledMatmul::preferences(Workload workload, const Schedule &schedule) const {
  ArrayRef<Extent> shape = shapeOf(workload.op->getResult(0));
  int64_t last = std::ssize(shape) - 1;
  Extent block = schedule["channel_block"] / workload.target.lanes * workload.target.lanes;
  return {.result = Layout::blocked(shape, last, block, last - 1),
          .packing = packingOf(workload, schedule, 1)};
}

void TiledMatmul::generate(Kernel &kernel, const Schedule &schedule) const {
  GemmPlan plan(gemmOf(kernel.op), kernel.target, schedule);
  Point task = kernel.task({plan.shape.batch, plan.rowBlocks, plan.columnBlocks});
  Point batch = kernel.split(task[0], shapeOf(kernel.op->getResult(0)).drop_back(2));
  auto matrixOf = [&](const Buffer &tensor) { return tensor.fixed(batch); };
  bool isPacked = choiceOf(kernel.op).preferences.packing.has_value();
  emitBlock(kernel, plan, matrixOf(kernel.arguments[0]),
            isPacked ? kernel.arguments[1] : matrixOf(kernel.arguments[1]), task[0],
            kernel.epilogue().viewed(matrixOf),
            kernel.share(task[1], plan.rowBlocks, plan.rowTiles.count()),
            kernel.share(task[2], plan.columnBlocks, plan.panels.count()));
}

const CpuAlgorithm &tiledMatmul() {
  static const TiledMatmul algorithm;
  return algorithm;
}

} // namespace tenon
