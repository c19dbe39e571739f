// Matmul and convolution straight from global memory. It can split K among work-items, which suits
// results too few to fill a GPU.
//
//   for k of this slice:  accumulators[row][vector] += A[row, k] * B[k, vector]
//   add up the slices;  epilogue
#include "schedules/gpu/DenseGemm.h"

namespace tenon::gpu {
namespace {

template <typename T>
struct DirectKnobs {
  TileKnobs<T> tile;
  T slices; ///< work-items that split the K of one register tile

  void forEach(auto &&knob) {
    tile.forEach(knob);
    knob("slices", slices);
  }
};

/// For each element of A: a row's vector fills only half of the sector that it is in.
constexpr double bytesOfA = 2 * floatBytes;

class DirectGemm : public GpuAlgorithm<DirectKnobs> {
  StringRef name() const override { return "gpu_direct"; }
  bool applies(Workload workload) const override { return isDenseGemm(workload.op); }

  Space space(Workload workload) const override {
    GemmShape shape = gemmOf(workload.op);
    return {.tile = tileSpace(shape.m, shape.n),
            .slices = powersFor(ceilDiv(shape.k, widestVector), 64)};
  }

  /// Few results need as many work-items as they can get, so each takes just one vector of a row.
  Space defaultSpace(Workload workload) const override {
    Space space = this->space(workload);
    pin(space.tile.width, widestVector);
    pin(space.tile.vectors, 1);
    return space;
  }

  Work work(Workload workload, const Knobs &knobs) const override {
    Operation *op = workload.op;
    const GpuModel &gpu = gpuOf(workload);
    Tiling tiling = denseTiling(op, knobs.tile, knobs.slices);
    double steps = real(ceilDiv(gemmOf(op).k, knobs.slices));
    Work work = tiling.work(workload, steps);
    work.instructions += steps * (real(tiling.itemRows) * instructionsForA(op) +
                                  real(tiling.itemColumns()) * instructionsForB);
    work.waits += steps / loadsInFlight;
    // Of n work-items that read the same value, the cache is taken to miss for the square root of
    // n.
    double ofA = real(tiling.tileRows()) * bytesOfA * std::sqrt(tiling.groupColumns);
    double ofB = sectorBytes(gpu, tiling.tileColumns()) * std::sqrt(tiling.groupRows);
    work.globalBytes += steps * real(knobs.slices) * (ofA + ofB);
    // Each row of A holds a vector along K, and not one element.
    work.registers += (widestVector - 1) * tiling.itemRows;
    work.unrolled *= widestVector;
    return work;
  }

  LayoutPreferences preferences(Workload workload, const Knobs &knobs) const override {
    return densePreferences(workload, denseTiling(workload.op, knobs.tile, knobs.slices));
  }

  void generate(WorkGroup &kernel, const Knobs &knobs) const override {
    Tiling tiling = denseTiling(kernel.op, knobs.tile, knobs.slices);
    ItemTile tile(kernel, tiling);
    Operands operands(kernel, tile.matrix);
    const Operand &a = operands.a, &b = operands.b;
    // A step takes as much of K as one load of A gives.
    int64_t kStep = a.along == 1 ? widthFor(a.run) : 1;

    auto addStep = [&](const Index &step, Values accumulators) {
      Values rowsOfA;
      for (int64_t row = 0; row < tiling.itemRows; ++row) {
        Index m = kernel.clamp(tile.firstRow + tile.row(row), a.rows);
        rowsOfA.push_back(a.load({m, step * kStep}, {1, kStep, kStep}));
      }
      for (int64_t k = 0; k < kStep; ++k)
        accumulators = tile.step(
            std::move(accumulators), [&](int64_t row) { return kernel.lane(rowsOfA[row], k); },
            [&](int64_t vector) {
              Index n = kernel.clamp(tile.firstColumn + tile.column(vector), b.rows, tiling.width);
              return b.load({n, step * kStep + k}, {0, tiling.width, tiling.width});
            });
      return accumulators;
    };

    Extent steps = gemmOf(kernel.op).k / kStep;
    SumBlocking blocking = denseBlocking(kernel, ceilDiv(steps, knobs.slices), kStep);
    Values accumulators =
        kernel.stridedLoop(steps, tile.slice(), knobs.slices, blocking, tile.zeros(), addStep);
    tile.store(accumulators, operands.epilogue);
  }
};

} // namespace

const GpuGenerator &directGemm() {
  static const DirectGemm algorithm;
  return algorithm;
}

} // namespace tenon::gpu
