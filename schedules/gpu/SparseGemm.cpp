// Sparse matmul, computed transposed: rows are features and columns are tokens. Activations lie
// with their tokens adjacent, so that work-items side by side read one run of memory for each
// stored weight, and all take the same path.
//
//   for stored block of this block row and slice:  for its column k:
//     sums[feature][tokens] += weight[feature] * input[k][tokens]
//   add up the slices;  epilogue
#include "schedules/cpu/sparse/SparseGemm.h"

#include "schedules/gpu/ItemTile.h"

namespace tenon::gpu {
namespace {

/// With fewer tokens, their run of memory is too short to be worth a change of layout.
constexpr Extent fewestTransposed = 8;

Tiling tilingOf(const SparseShape &shape, const Schedule &schedule) {
  Tiling tiling(1, shape.features, shape.tokens, schedule);
  // A work-item stays within one block row.
  tiling.itemRows = divisorOf(shape.block.rows, tiling.itemRows);
  return tiling;
}

class SparseProduct : public GpuAlgorithm {
  StringRef name() const override { return "gpu_bsr"; }
  bool isSparse() const override { return true; }
  bool applies(Workload) const override { return true; }

  std::vector<Knob> knobs(Workload workload) const override {
    ArrayRef<Extent> result = shapeOf(workload.op->getResult(0));
    std::vector<Knob> knobs = blockKnobs(workload.op), tiling = Tiling::space(result[1], result[0]);
    tiling.front().values = powersFor(knobs.front().values.back(), 16);
    llvm::append_range(knobs, tiling);
    knobs.push_back({"slices", powersFor(shapeOf(workload.op->getOperand(0))[1], 16)});
    return knobs;
  }

  Schedule defaultSchedule(Workload workload) const override {
    BlockShape block = naturalBlockOf(workload.op);
    Extent tokens = shapeOf(workload.op->getResult(0))[0];
    int64_t width = widthFor(tokens);
    return cheapest(workload, {{"block_rows", block.rows},
                               {"block_columns", block.columns},
                               {"vectors", 1},
                               {"width", width},
                               {"group_columns", std::min<int64_t>(tokens / width, 32)}});
  }

  Work work(Operation *op, const Schedule &schedule) const override {
    SparseShape shape(op, schedule);
    Tiling tiling = tilingOf(shape, schedule);
    double steps = static_cast<double>(shape.blocks * shape.block.columns) /
                   static_cast<double>(shape.blockRows * tiling.slices);
    Work work = tiling.work(op, steps);
    work.operations += steps * static_cast<double>(6 + tiling.itemRows + 2 * tiling.itemColumns());
    work.waits += steps / 2;
    // Work-items of the same block row read the same activations.
    auto blockRows = static_cast<double>(ceilDiv(tiling.tileRows(), shape.block.rows));
    work.globalBytes += steps * static_cast<double>(tiling.slices) *
                        (blockRows * sectorBytes(tiling.tileColumns()) +
                         static_cast<double>(4 * tiling.tileRows()));
    work.unrolled *= std::min<int64_t>(shape.block.columns, 4);
    return work;
  }

  LayoutPreferences preferences(Workload workload, const Schedule &schedule) const override {
    SparseShape shape(workload.op, schedule);
    LayoutPreferences wishes{.packing = BsrPacking{shape.block.rows, shape.block.columns,
                                                   roundUp(shape.depth, shape.block.columns),
                                                   shape.block.rows, 1}};
    if (shape.tokens >= fewestTransposed) {
      wishes.result = Layout::blocked({shape.tokens, shape.features}, 0, 0, 0);
      wishes.input = Layout::blocked({shape.tokens, shape.depth}, 0, 0, 0);
    }
    return wishes;
  }

  void generate(WorkGroup &kernel, const Schedule &schedule) const override {
    SparseShape shape(kernel.op, schedule);
    Tiling tiling = tilingOf(shape, schedule);
    ItemTile tile(kernel, tiling);
    BsrArrays weight(kernel);
    Point feature = kernel.split(kernel.clamp(tile.firstRow + tile.row(0),
                                              shape.blockRows * shape.block.rows, tiling.itemRows),
                                 {shape.blockRows, shape.block.rows});

    auto multiply = [&](const Index &k, const Buffer &values, Values sums) {
      return tile.accumulate(
          std::move(sums),
          [&](int64_t row) {
            return loadInVectors(kernel, values, {feature[1]}, tiling.itemRows, row);
          },
          [&](int64_t vector) {
            Index token =
                kernel.clamp(tile.firstColumn + tile.column(vector), shape.tokens, tiling.width);
            return kernel.arguments[0].load({token, k}, {0, tiling.width, tiling.width});
          });
    };
    Values sums =
        kernel.stridedLoop(weight.blocksOf(0, feature[0]), tile.slice(), tiling.slices,
                           tile.zeros(), [&](const Index &block, Values carried) {
                             return weight.forEachColumn(block, std::move(carried), multiply);
                           });
    tile.store(sums, kernel.epilogue().viewed(
                         [](const Buffer &tensor) { return tensor.transposed({1, 0}); }));
  }
};

} // namespace

const GpuAlgorithm &sparseProduct() {
  static const SparseProduct algorithm;
  return algorithm;
}

} // namespace tenon::gpu
