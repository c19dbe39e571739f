// Matmul and convolution straight from global memory. With one slice it uses no local memory, which
// suits phones. With many, it is the kernel for results too few to fill a GPU, such as those of a
// matrix-vector product: work-items side by side then read one run of the weight between them.
//
//   for step of this slice of this group's part of K:
//     for k of the step:  accumulators[row][vector] += A[row, k] * B[k, vector]
//   add up the slices;  epilogue
#include "ir/weights/BlockPacking.h"
#include "schedules/gpu/gemm/BlockWeight.h"
#include "schedules/gpu/gemm/DenseGemm.h"

namespace tenon::gpu {
namespace {

template <typename T>
struct DirectKnobs {
  TileKnobs<T> tile;
  T slices; ///< work-items that split the K of one register tile
  T splits; ///< work-groups that split the K of one tile
  T unroll; ///< vectors along K in one step; in a convolution they share the indexing of a tap

  void forEach(auto &&knob) {
    tile.forEach(knob);
    knob("slices", slices);
    knob(splitsKnob, splits, Optional{});
    knob("unroll", unroll, Optional{});
  }
};

/// The traffic for each element of A. It is doubled, as a vector uses half of a memory sector.
constexpr double bytesOfA = 2 * floatBytes;

/// With so few rows, A stays in each unit's cache, and the weight is read just once.
bool isMatrixByVector(Operation *op) { return typicalOf(gemmOf(op).m) <= 4 && hasConstantB(op); }

GemmTiling tilingOf(Operation *op, const DirectKnobs<int64_t> &knobs) {
  return denseTiling(op, knobs.tile, {knobs.slices, knobs.splits});
}

SumBlocking blockingOf(Operation *op, const GemmTiling &tiling, int64_t kStep) {
  Extent steps = ceilDiv(gemmOf(op).k, kStep);
  return denseBlocking(op, ceilDiv(steps, tiling.slices * tiling.fewestSplits()), kStep);
}

/// The most of K, up to `unroll` vectors of `width`, that divides `run`.
int64_t kStepFor(Extent run, int64_t width, int64_t unroll) {
  return width * widthFor(run / width, unroll);
}

class DirectGemm : public GpuAlgorithm<DirectKnobs> {
  StringRef name() const override { return "gpu_direct"; }
  bool applies(Workload workload) const override { return isDenseGemm(workload.op); }

  Space space(Workload workload) const override {
    GemmShape shape = gemmOf(workload.op);
    return {.tile = tileSpace(shape.m, shape.n),
            .slices = powersOfTwoFor(ceilDiv(shape.k, widestVector), 256),
            .splits = splitsFor(shape.k),
            .unroll = {1, 2, 4, 8}};
  }

  void fillOptional(Workload, Knobs &knobs) const override {
    defaultToOne(knobs.splits);
    defaultToOne(knobs.unroll);
  }

  Space defaultSpace(Workload workload) const override {
    Space space = this->space(workload);
    restrictTo(space.tile.width, widestVector);
    // A step of a block-quantised weight is long, so that it reads few scales.
    bool isInBlocks = isPlainBlockMatmul(workload.op);
    restrictTo(space.unroll, isInBlocks ? 8 : 4);
    if (!gpuOf(workload).hasLocalMemory) {
      restrictTo(space.slices, 1);
      return space;
    }
    // Few results need as many work-items as they can get.
    restrictTo(space.tile.vectors, 1);
    restrictTo(space.tile.groupRows, 1);
    if (isMatrixByVector(workload.op))
      restrictTo(space.tile.groupColumns,
                 isInBlocks ? packingWidthFor(workload.target) / widestVector : 1);
    return space;
  }

  Work work(Workload workload, const Knobs &knobs) const override {
    Operation *op = workload.op;
    GemmTiling tiling = tilingOf(op, knobs);
    Extent depth = gemmOf(op).k;
    int64_t kStep = kStepFor(depth, widthFor(depth), knobs.unroll);
    double steps = real(ceilDiv(depth.typical(), kStep * knobs.slices * knobs.splits));
    double k = steps * real(kStep);
    Work work = tiling.work(workload, k, blockingOf(op, tiling, kStep));
    // Unlike staging, a vector's load has no store to follow it.
    work.instructions += k * (real(tiling.itemRows) * instructionsForA(op) +
                              real(tiling.vectors) * instructionsForB);
    work.memoryStalls += k / real(std::max(kStep, loadsInFlight));
    // When n work-items read the same value, sqrt(n) of them are assumed to miss the cache. The ks
    // of one step of a packed weight are contiguous.
    double ofA = real(tiling.tileRows()) * bytesOfA * std::sqrt(tiling.groupColumns);
    int64_t together = hasConstantB(op) ? kStep : 1;
    double ofB = sectorBytes(gpuOf(workload), tiling.tileColumns() * together) / real(together) *
                 std::sqrt(tiling.groupRows);
    work.globalBytes += k * real(knobs.slices) * (isMatrixByVector(op) ? ofB : ofA + ofB);
    // Each row of A holds a vector along K, and not one element.
    work.registers += (widestVector - 1) * tiling.itemRows;
    work.unrolled *= widestVector * knobs.unroll;
    return work;
  }

  LayoutPreferences preferences(Workload workload, const Knobs &knobs) const override {
    return densePreferences(workload, tilingOf(workload.op, knobs));
  }

  void generate(WorkGroup &kernel, const Knobs &knobs) const override {
    GemmTiling tiling = tilingOf(kernel.op, knobs);
    if (kernel.isSecondLaunch)
      return reduceSplits(kernel, tiling);
    ItemTile tile(kernel, tiling);
    Operands operands(kernel, tile.matrix);
    const Operand &a = operands.a, &b = operands.b;
    Extent run = a.innerDimension == 1 ? a.run : a.k;
    int64_t width = a.innerDimension == 1 ? widthFor(run) : 1,
            kStep = kStepFor(run, width, knobs.unroll);

    auto addVector = [&](const Index &firstK, Values accumulators) {
      Values rowsOfA;
      for (int64_t row = 0; row < tiling.itemRows; ++row) {
        Index m = kernel.clamp(tile.firstRow + tile.row(row), a.rows);
        rowsOfA.push_back(a.load({m, firstK}, {1, width, width}));
      }
      for (int64_t k = 0; k < width; ++k)
        accumulators = tile.step(
            std::move(accumulators), [&](int64_t row) { return kernel.lane(rowsOfA[row], k); },
            [&](int64_t vector) {
              Index n = kernel.clamp(tile.firstColumn + tile.column(vector), b.rows, tiling.width);
              return b.load({n, firstK + k}, {0, tiling.width, tiling.width});
            });
      return accumulators;
    };
    auto addStep = [&](const Index &step, Values accumulators) {
      for (int64_t k = 0; k < kStep; k += width)
        accumulators = addVector(step * kStep + k, std::move(accumulators));
      return accumulators;
    };

    tile.store(kernel.stridedLoop(tile.shareOf(a.k / kStep), tile.slice(), knobs.slices,
                                  blockingOf(kernel.op, tiling, kStep), tile.zeros(), addStep),
               operands.epilogue);
  }
};

} // namespace

const GpuGenerator &directGemm() {
  static const DirectGemm algorithm;
  return algorithm;
}

} // namespace tenon::gpu
