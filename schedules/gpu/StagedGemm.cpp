// Matmul and convolution, with operands that a work-group shares through local memory.
//
//   for step of K:
//     the group stages its rows of A and its columns of B;  barrier
//     for k of the step:  accumulators[row][vector] += A[row, k] * B[k, vector]
//     barrier
//   epilogue
#include "ir/SumType.h"
#include "schedules/gpu/DenseGemm.h"

namespace tenon::gpu {
namespace {

template <typename T>
struct StagedKnobs {
  TileKnobs<T> tile;
  T kStep;  ///< how much of K is staged at a time
  T unroll; ///< of the loop over a step

  void forEach(auto &&knob) {
    tile.forEach(knob);
    knob("depth", kStep);
    knob("unroll", unroll);
  }
};

/// Floats of padding after each k of a staged operand, which avoid conflicts between banks.
constexpr int64_t skew = 4;

/// The part of an operand that a group holds in local memory.
class Stage {
public:
  Stage(WorkGroup &kernel, const Operand &operand, Index firstRow, int64_t rows, int64_t kStep)
      : memory(kernel
                   .scratch(Layout::plain({kStep, rows + skew}),
                            sumTypeOf(kernel.arguments[0].element()))
                   .transposed({1, 0})),
        kernel_(kernel), operand_(operand), firstRow_(std::move(firstRow)), rows_(rows),
        k_(gemmOf(kernel.op).k) {}

  static int64_t bytesFor(int64_t rows, int64_t kStep) {
    return localBytesOf(kStep * (rows + skew));
  }

  /// Neighbouring work-items read neighbouring vectors. Rows past the end repeat the last ones.
  void fill(const Index &item, const Index &firstK, int64_t count) const {
    int64_t along = operand_.along;
    std::array<int64_t, 2> extents{rows_, count};
    int64_t width = widthFor(std::gcd(extents[along], commonDivisorOf(operand_.run)));
    Shape vectors{extents[1 - along], extents[along] / width};
    Lanes lanes{along, width, width};
    kernel_.loop(ceilDiv(countOf(vectors), kernel_.items), [&](const Index &round) {
      Index number = round * kernel_.items + item;
      kernel_.ifInside(number, countOf(vectors), [&] {
        Point digits = kernel_.split(number, vectors), point(2);
        point[1 - along] = digits[0];
        point[along] = digits[1] * width;
        Index row = kernel_.clamp(firstRow_ + point[0], operand_.rows, along == 0 ? width : 1);
        memory.store(load(row, firstK + point[1], lanes), point, lanes);
      });
    });
  }

  Buffer memory; ///< [rows, k], with the rows adjacent

private:
  /// The last step of an open K is as long as the others, and is filled up with zeros.
  Expr load(const Index &row, const Index &k, Lanes lanes) const {
    if (k_.isFixed())
      return operand_.load({row, k}, lanes);
    Index held = kernel_.clamp(k, k_, lanes.dimension == 1 ? lanes.width : 1);
    Expr value = operand_.load({row, held}, lanes);
    return select(kernel_.value(k) < k_, value, value.like(0));
  }

  const WorkGroup &kernel_;
  const Operand &operand_;
  Index firstRow_;
  int64_t rows_;
  Extent k_;
};

class StagedGemm : public GpuAlgorithm<StagedKnobs> {
  StringRef name() const override { return "gpu_staged"; }
  bool applies(Workload workload) const override { return isDenseGemm(workload.op); }

  Space space(Workload workload) const override {
    GemmShape shape = gemmOf(workload.op);
    return {.tile = tileSpace(shape.m, shape.n),
            .kStep = {4, 8, 16, 32, 64},
            .unroll = {1, 2, 4, 8, 16}};
  }

  /// The estimate cannot tell what these three do to a driver's code, so they get the usual values.
  Space defaultSpace(Workload workload) const override {
    Space space = this->space(workload);
    pin(space.tile.width, widestVector);
    pin(space.kStep, 16);
    pin(space.unroll, 4);
    return space;
  }

  Work work(Workload workload, const Knobs &knobs) const override {
    Operation *op = workload.op;
    const GpuModel &gpu = gpuOf(workload);
    Tiling tiling = denseTiling(op, knobs.tile);
    double k = real(gemmOf(op).k), steps = std::ceil(k / real(knobs.kStep));
    double rows = real(tiling.tileRows()), columns = real(tiling.tileColumns());
    Work work = tiling.work(workload, k);
    double localLoads = k * real(tiling.itemRows + tiling.itemColumns());
    double staging = k * (rows * instructionsForA(op) + columns * instructionsForB);
    work.instructions +=
        localLoads + staging / real(work.items) + steps * 2 * gpu.barrierInstructions;
    work.waits += steps;
    work.globalBytes +=
        steps * rows * sectorBytes(gpu, knobs.kStep) + k * sectorBytes(gpu, tiling.tileColumns());
    work.localBytes += Stage::bytesFor(tiling.tileRows(), knobs.kStep) +
                       Stage::bytesFor(tiling.tileColumns(), knobs.kStep);
    work.unrolled *= knobs.unroll;
    return work;
  }

  LayoutPreferences preferences(Workload workload, const Knobs &knobs) const override {
    return densePreferences(workload, denseTiling(workload.op, knobs.tile));
  }

  void generate(WorkGroup &kernel, const Knobs &knobs) const override {
    Tiling tiling = denseTiling(kernel.op, knobs.tile);
    ItemTile tile(kernel, tiling);
    Operands operands(kernel, tile.matrix);
    Stage a(kernel, operands.a, tile.firstRow, tiling.tileRows(), knobs.kStep);
    Stage b(kernel, operands.b, tile.firstColumn, tiling.tileColumns(), knobs.kStep);

    auto addK = [&](const Index &k, int64_t, Values accumulators) {
      return tile.step(
          std::move(accumulators),
          [&](int64_t row) {
            return loadInVectors(kernel, a.memory, {tile.row(0), k}, tiling.itemRows, row);
          },
          [&](int64_t vector) {
            return b.memory.load({tile.column(vector), k}, {0, tiling.width, tiling.width});
          });
    };
    auto addStep = [&](const Index &firstK, int64_t count, Values accumulators) {
      a.fill(tile.item(), firstK, count);
      b.fill(tile.item(), firstK, count);
      kernel.barrier();
      accumulators = kernel.unrolledLoop(count, knobs.unroll, std::move(accumulators), addK);
      kernel.barrier();
      return accumulators;
    };
    auto addSteps = [&](const Range &steps, const Values &initial) {
      return kernel.loop(steps, initial, [&](const Index &step, Values accumulators) {
        return addStep(step * knobs.kStep, knobs.kStep, std::move(accumulators));
      });
    };

    Extent k = gemmOf(kernel.op).k, steps = k.isOpen() ? ceilDiv(k, knobs.kStep) : k / knobs.kStep;
    int64_t rest = k.isOpen() ? 0 : k.fixed() % knobs.kStep;
    Values accumulators = blockedSum(kernel, steps, denseBlocking(kernel, steps, knobs.kStep),
                                     tile.zeros(), addSteps);
    if (rest > 0)
      accumulators = addStep(k - rest, rest, std::move(accumulators));
    tile.store(accumulators, operands.epilogue);
  }
};

} // namespace

const GpuGenerator &stagedGemm() {
  static const StagedGemm algorithm;
  return algorithm;
}

} // namespace tenon::gpu
