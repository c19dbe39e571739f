// Matmul and convolution, with operands that a work-group shares through local memory.
//
//   for step of this group's part of K:
//     the group stages its rows of A and its columns of B
//     for k of the step:  accumulators[row][vector] += A[row, k] * B[k, vector]
//   epilogue
#include "schedules/gpu/gemm/DenseGemm.h"
#include "schedules/gpu/gemm/Staging.h"

namespace tenon::gpu {
namespace {

template <typename T>
struct StagedKnobs {
  TileKnobs<T> tile;
  StagingKnobs<T> staging;
  T splits; ///< work-groups that split the K of one tile

  void forEach(auto &&knob) {
    tile.forEach(knob);
    staging.forEach(knob);
    knob(splitsKnob, splits, Optional{});
  }
};

GemmTiling tilingOf(Operation *op, const StagedKnobs<int64_t> &knobs) {
  return denseTiling(op, knobs.tile, {.splits = knobs.splits});
}

SumBlocking blockingOf(Operation *op, const GemmTiling &tiling, int64_t kStep) {
  return denseBlocking(op, ceilDiv(ceilDiv(gemmOf(op).k, kStep), tiling.fewestSplits()), kStep);
}

class StagedGemm : public GpuAlgorithm<StagedKnobs> {
  StringRef name() const override { return "gpu_staged"; }
  bool applies(Workload workload) const override { return isDenseGemm(workload.op); }

  Space space(Workload workload) const override {
    GemmShape shape = gemmOf(workload.op);
    return {.tile = tileSpace(shape.m, shape.n),
            .staging = stagingSpace(),
            .splits = splitsFor(shape.k)};
  }

  void fillOptional(Workload, Knobs &knobs) const override {
    defaultToOne(knobs.staging.buffers);
    defaultToOne(knobs.splits);
  }

  /// Staging pays only for a register tile that multiplies far more than it loads.
  Space defaultSpace(Workload workload) const override {
    Space space = this->space(workload);
    restrictTo(space.tile.rows, 8);
    restrictTo(space.tile.width, widestVector);
    space.staging = defaultStagingSpace();
    return space;
  }

  Work work(Workload workload, const Knobs &knobs) const override {
    Operation *op = workload.op;
    GemmTiling tiling = tilingOf(op, knobs);
    int64_t kStep = knobs.staging.kStep;
    int64_t steps = ceilDiv(gemmOf(op).k.typical(), kStep * knobs.splits);
    Work work = tiling.work(workload, real(steps * kStep), blockingOf(op, tiling, kStep));
    addStagedSteps(work, gpuOf(workload), tiling, knobs.staging, real(steps),
                   {{tiling.tileRows(), instructionsForA(op), true},
                    {tiling.tileColumns(), instructionsForB, false}});
    work.unrolled *= std::min(knobs.staging.unroll, kStep);
    return work;
  }

  LayoutPreferences preferences(Workload workload, const Knobs &knobs) const override {
    return densePreferences(workload, tilingOf(workload.op, knobs));
  }

  void generate(WorkGroup &kernel, const Knobs &knobs) const override {
    GemmTiling tiling = tilingOf(kernel.op, knobs);
    if (kernel.isSecondLaunch)
      return reduceSplits(kernel, tiling);
    const Staging &staging = knobs.staging;
    ItemTile tile(kernel, tiling);
    Operands operands(kernel, tile.matrix);
    StagedTile a = StagedTile(kernel, operands.a, tiling.tileRows(), staging).from(tile.firstRow);
    StagedTile b =
        StagedTile(kernel, operands.b, tiling.tileColumns(), staging).from(tile.firstColumn);

    auto addStep = [&](const Index &step, Values accumulators) {
      return multiplyStaged(kernel, tile, a.bufferOf(step), b.bufferOf(step), staging,
                            std::move(accumulators));
    };
    Range steps = tile.shareOf(ceilDiv(operands.a.k, staging.kStep));
    tile.store(sumStagedSteps(kernel, {a, b}, staging, steps,
                              blockingOf(kernel.op, tiling, staging.kStep), tile.zeros(), addStep),
               operands.epilogue);
  }
};

} // namespace

const GpuGenerator &stagedGemm() {
  static const StagedGemm algorithm;
  return algorithm;
}

} // namespace tenon::gpu
