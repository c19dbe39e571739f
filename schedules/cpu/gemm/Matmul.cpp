// Dense matmul of any type: a task for each matrix of the batch and each block of its product.
#include "schedules/cpu/gemm/Matmul.h"

#include "schedules/cpu/gemm/GemmBlock.h"
#include "schedules/cpu/integer/IntegerGemm.h"
#include "schedules/model/Bytes.h"

namespace tenon {
namespace {

class TiledMatmul : public GemmAlgorithm {
public:
  explicit TiledMatmul(Dot dot) : GemmAlgorithm("tiled", dot) {}

private:
  bool applies(Workload workload) const override {
    return isa<MatmulOp>(workload.op) && suitsDot(workload);
  }

  GemmProblem problemOf(Operation *op) const override {
    GemmProblem problem = matmulProblemOf(op);
    return isForBytes() ? inSteps(problem, op, dot, problem.k) : problem;
  }

  double copyingCycles(Workload workload, const GemmPlan &plan) const override {
    if (!isForBytes() || !alwaysStagesA(plan.problem))
      return 0;
    double vectors = real(plan.problem.aBytes) / real(workload.target.lanes * floatBytes);
    return vectors * workload.target.machine.copyCyclesPerVector;
  }

  LayoutPreferences preferences(Workload workload, const Knobs &knobs) const override {
    return matmulPreferences(workload, {problemOf(workload.op), workload.target, knobs});
  }

  void generate(Kernel &kernel, const Knobs &knobs) const override {
    GemmPlan plan(problemOf(kernel.op), kernel.target, knobs);
    plan.limitTasks(kernel);
    Point task = kernel.task({plan.problem.batch, plan.rowBlocks, plan.columnBlocks});
    Index matrix = task[0], rowBlock = task[1], columnBlock = task[2];

    Point batch = kernel.split(matrix, shapeOf(kernel.op->getResult(0)).drop_back(2));
    auto matrixOf = [&](const Buffer &tensor) { return tensor.fixed(batch); };
    const Buffer &a = kernel.arguments[0], &b = kernel.arguments[1];
    GemmOperands operands{.a = matrixOf(a),
                          .b = packedNarrowingOf(kernel) ? b : matrixOf(b),
                          .packedMatrix = matrix,
                          .epilogue = kernel.epilogue().viewed(matrixOf)};
    Range rowTiles = kernel.share(rowBlock, plan.rowBlocks, plan.rowTiles.count());
    Range panels = kernel.share(columnBlock, plan.columnBlocks, plan.panels.count());
    if (isForBytes())
      operands.a = inWords(kernel, plan, operands.a, rowTiles);
    emitGemmBlock(kernel, plan, operands, rowTiles, panels);
  }
};

} // namespace

GemmProblem matmulProblemOf(Operation *matmul) {
  GemmShape shape = GemmShape::of(cast<MatmulOp>(matmul));
  Type element = elementOf(matmul->getOperand(0));
  // The bodies of loops are private functions.
  auto function = matmul->getParentOfType<FuncOp>();
  return {
      shape, element, shape.m * shape.k * bytesOf(element), {}, function && function.isPrivate()};
}

LayoutPreferences matmulPreferences(Workload workload, const GemmPlan &plan) {
  ArrayRef<Extent> shape = shapeOf(workload.op->getResult(0));
  int64_t last = std::ssize(shape) - 1;
  int64_t block = plan.knobs.channelBlock / workload.target.lanes * workload.target.lanes;
  return {.result = Layout::blocked(shape, last, block, last - 1),
          .packing = panelPackingOf(workload, plan, 1)};
}

const CpuAlgorithm &tiledMatmul(Dot dot) { return instanceFor<TiledMatmul>(dot); }

} // namespace tenon
