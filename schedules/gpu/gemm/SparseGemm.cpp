// Sparse matmul, computed transposed: M is the features and N is the tokens. Activations lie with
// their tokens adjacent, so that work-items side by side read one run of memory for each stored
// weight, and all take the same path.
//
//   for stored block of this block row and slice:  for its column k:
//     accumulators[feature][tokens] += weight[feature] * input[k, tokens]
//   add up the slices;  epilogue
#include "schedules/SparseShape.h"
#include "schedules/emit/BsrArrays.h"
#include "schedules/emit/StagedInput.h"
#include "schedules/gpu/gemm/ItemTile.h"

namespace tenon::gpu {
namespace {

template <typename T>
struct SparseKnobs {
  BlockKnobs<T> block;
  TileKnobs<T> tile;
  T slices; ///< work-items that split the stored blocks of one register tile

  void forEach(auto &&knob) {
    block.forEach(knob);
    tile.forEach(knob);
    knob("slices", slices);
  }
};

constexpr int64_t tallestTile = 16;

/// With fewer tokens, their run of memory is too short to be worth a change of layout.
constexpr int64_t fewestTransposed = 8;

/// This many work-items along the tokens take one path together on any GPU.
constexpr int64_t narrowestWarp = 32;

// Instructions in a step, beyond one for each weight: for its k, and for each activation.
constexpr int64_t indexInstructions = 6, activationInstructions = 2;

/// The load of the activations waits for that of their k.
constexpr double dependentLoads = 2;

GemmTiling tilingOf(const SparseShape &shape, const SparseKnobs<int64_t> &knobs) {
  TileKnobs<int64_t> tile = knobs.tile;
  // A work-item stays within one block row.
  tile.rows = divisorOf(shape.block.rows, tile.rows);
  return {1, shape.features, shape.tokens, tile, {.slices = knobs.slices}};
}

class SparseGemm : public GpuAlgorithm<SparseKnobs> {
  StringRef name() const override { return "gpu_bsr"; }
  bool isSparse() const override { return true; }
  bool applies(Workload) const override { return true; }

  Space space(Workload workload) const override {
    ArrayRef<Extent> result = shapeOf(workload.op->getResult(0));
    Space space{.block = blockSpace(workload.op),
                .tile = tileSpace(result[1], result[0]),
                .slices = powersOfTwoFor(shapeOf(workload.op->getOperand(0))[1], 16)};
    space.tile.rows = powersOfTwoFor(space.block.rows.back(), tallestTile);
    return space;
  }

  Space defaultSpace(Workload workload) const override {
    BlockShape block = naturalBlockOf(workload.op);
    Extent tokens = shapeOf(workload.op->getResult(0))[0];
    int64_t width = widthFor(tokens);
    Space space = this->space(workload);
    space.block = {{block.rows}, {block.columns}};
    // Each load of activations serves the whole block, and each index as many tokens as make up
    // for a small one.
    restrictTo(space.tile.rows, block.rows);
    if (block.rows >= tallestTile)
      restrictTo(space.tile.vectors, 1);
    restrictTo(space.tile.width, width);
    restrictTo(space.tile.groupColumns, std::min(tokens.highest() / width, narrowestWarp));
    return space;
  }

  Work work(Workload workload, const Knobs &knobs) const override {
    Operation *op = workload.op;
    const GpuModel &gpu = gpuOf(workload);
    SparseShape shape(op, knobs.block);
    GemmTiling tiling = tilingOf(shape, knobs);
    double steps = real(shape.steps()) / real(shape.blockRows * knobs.slices);
    Work work = tiling.work(workload, steps, shape.sumBlocking(shape.k, knobs.slices));
    work.instructions += steps * real(indexInstructions + tiling.itemRows +
                                      activationInstructions * tiling.itemColumns());
    work.memoryStalls += steps * dependentLoads / loadsInFlight;
    // Work-items of the same block row read the same activations.
    double activationBytes =
        real(ceilDiv(tiling.tileRows(), shape.block.rows)) * sectorBytes(gpu, tiling.tileColumns());
    double weightBytes = real(tiling.tileRows() * floatBytes);
    work.globalBytes += steps * real(knobs.slices) * (activationBytes + weightBytes);
    // Adding up the slices may load all the others' tiles at once.
    work.heldRegisters =
        std::max(work.heldRegisters, (knobs.slices - 1) * tiling.itemRows * tiling.itemColumns());
    work.unrolled *= std::min(shape.block.columns, BsrArrays::unroll);
    return work;
  }

  LayoutPreferences preferences(Workload workload, const Knobs &knobs) const override {
    SparseShape shape(workload.op, knobs.block);
    BlockShape block = shape.block;
    LayoutPreferences preferences{.packing = BsrPacking{block.rows, block.columns,
                                                        roundUp(shape.k, block.columns).fixed(),
                                                        block.rows, 1}};
    if (shape.tokens.highest() >= fewestTransposed) {
      preferences.result = Layout::blocked({shape.tokens, shape.features}, 0, 0, 0);
      preferences.input = Layout::blocked({shape.tokens, shape.k}, 0, 0, 0);
    }
    return preferences;
  }

  void generate(WorkGroup &kernel, const Knobs &knobs) const override {
    SparseShape shape(kernel.op, knobs.block);
    GemmTiling tiling = tilingOf(shape, knobs);
    ItemTile tile(kernel, tiling);
    BsrArrays weight(kernel);
    Index feature = kernel.clamp(tile.firstRow + tile.row(0), shape.blockRows * shape.block.rows,
                                 tiling.itemRows);
    Point digits = kernel.split(feature, {shape.blockRows, shape.block.rows});
    const Index &blockRow = digits[0], &rowInBlock = digits[1];

    auto addColumn = [&](const Index &k, const Buffer &values, Values accumulators) {
      return tile.step(
          std::move(accumulators),
          [&](int64_t row) {
            return asFactors(kernel,
                             loadInVectors(kernel, values, {rowInBlock}, tiling.itemRows, row), 1);
          },
          [&](int64_t vector) {
            Index token =
                kernel.clamp(tile.firstColumn + tile.column(vector), shape.tokens, tiling.width);
            return asFactors(
                kernel, kernel.arguments[0].load({token, k}, {0, tiling.width, tiling.width}), 0);
          });
    };
    auto addBlock = [&](const Index &block, Values accumulators) {
      return weight.forEachColumn(block, std::move(accumulators), addColumn);
    };

    Values accumulators =
        kernel.stridedLoop(weight.blocksOf(0, blockRow), tile.slice(), knobs.slices,
                           shape.sumBlocking(shape.k, knobs.slices), tile.zeros(), addBlock);
    tile.store(accumulators, kernel.epilogue().viewed(
                                 [](const Buffer &tensor) { return tensor.transposed({1, 0}); }));
  }
};

} // namespace

const GpuGenerator &sparseGemm() {
  static const SparseGemm algorithm;
  return algorithm;
}

} // namespace tenon::gpu
