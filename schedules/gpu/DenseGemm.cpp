// Matmul and convolution, in two ways. "gpu_staged" shares its operands through local memory:
//
//   for step of the depth:
//     the group copies its rows of the left and its columns of the right;  barrier
//     for k of the step:  sums[row][vector] += left[row, k] * right[k, vector];  barrier
//   epilogue
//
// "gpu_direct" reads global memory, and can split the depth, which suits results too few to fill a
// GPU:
//
//   for k of this slice:  sums[row][vector] += left[row, k] * right[k, vector]
//   add up the slices;  epilogue
#include "schedules/Description.h"
#include "schedules/cpu/gemm/Gemm.h"
#include "schedules/gpu/ItemTile.h"
#include "schedules/gpu/Operands.h"

namespace tenon::gpu {
namespace {

/// Floats between the rows of a staged operand, which put a column's elements in different banks.
constexpr Extent skew = 4;

Tiling tilingOf(Operation *op, const Schedule &schedule) {
  GemmShape shape(op);
  return {shape.batch, shape.rows, shape.columns, schedule};
}

/// The instructions to fetch one element of the left operand, with its address.
double leftOperations(Operation *op) { return isa<ConvOp>(op) ? 6 : 2; }

class DenseProduct : public GpuAlgorithm {
  bool applies(Workload workload) const override {
    return isa<MatmulOp, ConvOp>(workload.op) && !isDepthwise(workload.op) &&
           elementOf(workload.op->getOperand(0)).isF32();
  }

  LayoutPreferences preferences(Workload workload, const Schedule &schedule) const override {
    Operation *op = workload.op;
    ArrayRef<Extent> shape = shapeOf(op->getResult(0));
    Tiling tiling = tilingOf(op, schedule);
    LayoutPreferences wishes{isa<ConvOp>(op) ? Layout::blocked(shape, 1, 0, 1)
                                             : Layout::plain(shape)};
    if (constantWeight(op))
      wishes.packing = PanelPacking{tiling.tileColumns(), isa<ConvOp>(op) ? tiling.batch : 1,
                                    narrowingFor(op, workload.target)};
    return wishes;
  }
};

/// The part of an operand that a group holds in local memory.
class Stage {
public:
  Stage(WorkGroup &kernel, const Operand &operand, Index firstLine, Extent lines, Extent depth)
      : memory(kernel.scratch({depth, lines + skew}).transposed({1, 0})), kernel_(kernel),
        operand_(operand), firstLine_(std::move(firstLine)), lines_(lines) {}

  /// Neighbouring work-items read neighbouring vectors. Lines past the end repeat the last ones.
  void fill(const Index &item, const Index &firstK, Extent depth) const {
    int64_t along = operand_.along;
    std::array<Extent, 2> extents{lines_, depth};
    int64_t width = widthFor(std::gcd(extents[along], operand_.run));
    Shape counts{extents[1 - along], extents[along] / width};
    Lanes lanes{along, width, width};
    kernel_.loop(ceilDiv(countOf(counts), kernel_.items), [&](const Index &round) {
      Index number = round * kernel_.items + item;
      kernel_.ifInside(number, countOf(counts), [&] {
        Point digits = kernel_.split(number, counts), point(2);
        point[1 - along] = digits[0];
        point[along] = digits[1] * width;
        Index line = kernel_.clamp(firstLine_ + point[0], operand_.lines, along == 0 ? width : 1);
        memory.store(operand_.load({line, firstK + point[1]}, lanes), point, lanes);
      });
    });
  }

  Buffer memory; ///< [lines, depth], with the lines adjacent

private:
  const WorkGroup &kernel_;
  const Operand &operand_;
  Index firstLine_;
  Extent lines_;
};

class StagedProduct : public DenseProduct {
  StringRef name() const override { return "gpu_staged"; }

  std::vector<Knob> knobs(Workload workload) const override {
    GemmShape shape(workload.op);
    std::vector<Knob> knobs = Tiling::space(shape.rows, shape.columns);
    knobs.insert(knobs.end(), {{"depth", {4, 8, 16, 32, 64}}, {"unroll", {1, 2, 4, 8, 16}}});
    return knobs;
  }

  Schedule defaultSchedule(Workload workload) const override {
    return cheapest(workload, {{"width", 4}, {"depth", 16}, {"unroll", 4}});
  }

  Work work(Operation *op, const Schedule &schedule) const override {
    Tiling tiling = tilingOf(op, schedule);
    Extent depth = GemmShape(op).depth, step = schedule["depth"];
    auto steps = static_cast<double>(ceilDiv(depth, step)), ks = static_cast<double>(depth);
    auto rows = static_cast<double>(tiling.tileRows());
    auto columns = static_cast<double>(tiling.tileColumns());
    constexpr double barrierOperations = 40;
    Work work = tiling.work(op, ks);
    work.operations +=
        ks * static_cast<double>(tiling.itemRows + tiling.itemColumns()) +
        ks * (rows * leftOperations(op) + columns * 2) / static_cast<double>(work.items) +
        steps * barrierOperations;
    work.waits += steps;
    work.globalBytes += steps * rows * sectorBytes(step) + ks * sectorBytes(tiling.tileColumns());
    for (Extent lines : {tiling.tileRows(), tiling.tileColumns()})
      work.localBytes += roundUp(step * (lines + skew) * 4, 64);
    work.unrolled *= schedule["unroll"];
    return work;
  }

  void generate(WorkGroup &kernel, const Schedule &schedule) const override {
    Tiling tiling = tilingOf(kernel.op, schedule);
    ItemTile tile(kernel, tiling);
    Operands operands(kernel, tile.matrix);
    Extent depth = GemmShape(kernel.op).depth, step = schedule["depth"];
    Stage left(kernel, operands.left, tile.firstRow, tiling.tileRows(), step);
    Stage right(kernel, operands.right, tile.firstColumn, tiling.tileColumns(), step);

    auto multiply = [&](const Index &k, int64_t, Values sums) {
      return tile.accumulate(
          std::move(sums),
          [&](int64_t row) {
            return loadInVectors(kernel, left.memory, {tile.row(0), k}, tiling.itemRows, row);
          },
          [&](int64_t vector) {
            return right.memory.load({tile.column(vector), k}, {0, tiling.width, tiling.width});
          });
    };
    auto runStep = [&](const Index &firstK, Extent count, Values sums) {
      left.fill(tile.item(), firstK, count);
      right.fill(tile.item(), firstK, count);
      kernel.barrier();
      sums = kernel.unrolledLoop(count, schedule["unroll"], std::move(sums), multiply);
      kernel.barrier();
      return sums;
    };
    Values sums = kernel.loop(depth / step, tile.zeros(), [&](const Index &number, Values carried) {
      return runStep(number * step, step, std::move(carried));
    });
    if (Extent rest = depth % step)
      sums = runStep(depth - rest, rest, std::move(sums));
    tile.store(sums, operands.epilogue);
  }
};

class DirectProduct : public DenseProduct {
  StringRef name() const override { return "gpu_direct"; }

  std::vector<Knob> knobs(Workload workload) const override {
    GemmShape shape(workload.op);
    std::vector<Knob> knobs = Tiling::space(shape.rows, shape.columns);
    knobs.push_back({"slices", powersFor(ceilDiv(shape.depth, 4), 64)});
    return knobs;
  }

  Schedule defaultSchedule(Workload workload) const override {
    return cheapest(workload, {{"width", 4}, {"vectors", 1}});
  }

  Work work(Operation *op, const Schedule &schedule) const override {
    Tiling tiling = tilingOf(op, schedule);
    auto ks = static_cast<double>(ceilDiv(GemmShape(op).depth, tiling.slices));
    Work work = tiling.work(op, ks);
    work.operations += ks * (static_cast<double>(tiling.itemRows) * leftOperations(op) +
                             static_cast<double>(2 * tiling.itemColumns()));
    work.waits += ks / 4;
    // The cache is assumed to serve all but the square root of the work-items that share a value.
    work.globalBytes +=
        ks * static_cast<double>(tiling.slices) *
        (static_cast<double>(tiling.tileRows()) * 8 * std::sqrt(tiling.groupColumns) +
         sectorBytes(tiling.tileColumns()) * std::sqrt(tiling.groupRows));
    work.registers += 3 * tiling.itemRows;
    work.unrolled *= 4;
    return work;
  }

  void generate(WorkGroup &kernel, const Schedule &schedule) const override {
    Tiling tiling = tilingOf(kernel.op, schedule);
    ItemTile tile(kernel, tiling);
    Operands operands(kernel, tile.matrix);
    const Operand &left = operands.left, &right = operands.right;
    int64_t step = left.along == 1 ? widthFor(left.run) : 1;

    auto runStep = [&](const Index &number, Values sums) {
      Values rows;
      for (int64_t row = 0; row < tiling.itemRows; ++row)
        rows.push_back(
            left.load({kernel.clamp(tile.firstRow + tile.row(row), left.lines), number * step},
                      {1, step, step}));
      for (int64_t k = 0; k < step; ++k)
        sums = tile.accumulate(
            std::move(sums), [&](int64_t row) { return kernel.lane(rows[row], k); },
            [&](int64_t vector) {
              Index column =
                  kernel.clamp(tile.firstColumn + tile.column(vector), right.lines, tiling.width);
              return right.load({column, number * step + k}, {0, tiling.width, tiling.width});
            });
      return sums;
    };
    tile.store(kernel.stridedLoop(GemmShape(kernel.op).depth / step, tile.slice(), tiling.slices,
                                  tile.zeros(), runStep),
               operands.epilogue);
  }
};

} // namespace

const GpuAlgorithm &stagedProduct() {
  static const StagedProduct algorithm;
  return algorithm;
}

const GpuAlgorithm &directProduct() {
  static const DirectProduct algorithm;
  return algorithm;
}

} // namespace tenon::gpu
