// Tiles and fuses along the batch. A group starts at a convolution or a pool, whose first axis is
// known to be the batch, and follows that axis through views and kernels. It ends where reading the
// weights again for each tile costs more than keeping the activations in cache saves.
//
// The tiles of a fixed batch are unrolled. Those of an open batch are the trips of a loop.
#include "passes/GraphChoice.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"
#include "passes/tiling/TileAndFuse.h"
#include "passes/tiling/TileInLoop.h"

namespace tenon {
namespace {

/// The loop over tiles is unrolled, so every tile adds its launches to the entry point.
constexpr int64_t mostTiles = 64, mostCopiedOps = 1 << 15;

/// Weights are prefetched, so this many of their bytes cost as much as one of activations.
constexpr int64_t weightDiscount = 4;

/// Beyond its L2, a core can count on a few times as much of the shared cache.
constexpr int64_t cachedPerL2Byte = 4;

/// What an open batch is taken to be, in judging which ops are worth tiling.
constexpr int64_t assumedBatch = 8;

/// The most equal tiles, up to the limit, that `batch` divides into.
int64_t mostTilesOf(Extent batch) {
  if (batch.isOpen())
    return std::min(assumedBatch, batch.highest());
  int64_t count = minimum(batch, mostTiles).fixed();
  while (batch % count != 0)
    --count;
  return count;
}

/// Whether `value`, or a view of it, is used after `last`.
bool isLiveAfter(Value value, Operation *last) {
  return llvm::any_of(value.getUsers(), [&](Operation *user) {
    return last->isBeforeInBlock(user) || (isView(user) && isLiveAfter(user->getResult(0), last));
  });
}

class BatchGroup {
public:
  /// The longest group from `first` on that can be tiled along the batch.
  BatchGroup(Operation *first, int64_t cachedBytes)
      : cachedBytes_(cachedBytes), batch_(shapeOf(first->getResult(0))[0]),
        mostTiles_(mostTilesOf(batch_)) {
    add(first, 0);
    for (Operation *op = first->getNextNode(); op; op = op->getNextNode()) {
      if (llvm::none_of(op->getOperands(), [&](Value operand) { return contains(operand); }))
        continue;
      std::optional<int64_t> axis = batchAxisOf(op);
      if (!axis)
        break;
      add(op, *axis);
    }
  }

  /// Tiles as much of the group as is profitable, and returns the op at which to go on.
  Operation *split(const GraphChooser &chooser) {
    int64_t tiles = chooser.choose(choiceOfTiles());
    if (tiles == 1)
      return ops_.back()->getNextNode();

    ops_.truncate(mostProfitableLength(tiles));
    Operation *next = ops_.back()->getNextNode();
    if (batch_.isOpen())
      splitInLoop();
    else
      splitUnrolled(tiles);
    return next;
  }

private:
  void add(Operation *op, int64_t batchAxis) {
    batchAxes_[op->getResult(0)] = batchAxis;
    ops_.push_back(op);
  }

  bool contains(Value value) const { return batchAxes_.contains(value); }

  /// The part of `tensor` that belongs to the items [begin, end) of the batch.
  Slice sliceOf(Value tensor, int64_t axis, Extent begin, Extent end) const {
    Extent extent = shapeOf(tensor)[axis];
    return {axis, extent * begin / batch_, extent * end / batch_};
  }

  /// The last tile, since a slice that starts at 0 would match along any axis.
  Slice probeOf(Value tensor, int64_t axis) const {
    return sliceOf(tensor, axis, batch_ - (batch_.isOpen() ? 1 : batch_ / mostTiles_), batch_);
  }

  /// At the typical sizes, and for the assumed batch if it is open.
  int64_t bytesIn(Value tensor) const {
    Extent bytes = bytesOf(tensor);
    return (batch_.isOpen() ? bytes / batch_ * mostTiles_ : bytes).typical();
  }

  /// The axis along which a tile of `op` reads just the same tile of its operands in the group.
  std::optional<int64_t> batchAxisOf(Operation *op) const {
    if (op->getNumResults() != 1)
      return std::nullopt;
    auto isSameTile = [&](Value operand, std::optional<Slice> slice) {
      return !contains(operand) || slice == probeOf(operand, batchAxes_.at(operand));
    };
    Value result = op->getResult(0);
    int64_t candidates = isa<ConvOp, PoolOp>(op) ? 1 : rankOf(result);
    for (int64_t axis = 0; axis < candidates; ++axis) {
      if (shapeOf(result)[axis] % (batch_.isOpen() ? batch_ : mostTiles_) != 0)
        continue;
      std::optional<OperandSlices> slices = operandSlicesOf(op, probeOf(result, axis));
      if (slices && llvm::all_of_zip(op->getOperands(), *slices, isSameTile))
        return axis;
    }
    return std::nullopt;
  }

  Value largestResult() const {
    auto bytes = [&](Operation *op) { return isKernel(op) ? bytesIn(op->getResult(0)) : 0; };
    return (*std::ranges::max_element(ops_, {}, bytes))->getResult(0);
  }

  /// So that a tile of the largest result stays in cache.
  int64_t fewestTilesThatFit() const {
    int64_t largest = bytesIn(largestResult()), tiles = 1;
    while (tiles < mostTiles_ && (mostTiles_ % tiles != 0 || largest > cachedBytes_ * tiles))
      ++tiles;
    return tiles;
  }

  /// 1 leaves the group whole. The trips of a loop follow the batch, so there it is yes or no.
  GraphChoice choiceOfTiles() const {
    auto isProfitable = [&](int64_t tiles) { return mostProfitableLength(tiles) >= 2; };
    int64_t fitting = fewestTilesThatFit();
    GraphChoice choice{"split_batch", ops_, {1}, isProfitable(fitting) ? fitting : 1};
    for (int64_t tiles = 2; tiles <= mostTiles_; ++tiles)
      if ((batch_.isOpen() ? tiles == fitting : mostTiles_ % tiles == 0) && isProfitable(tiles))
        choice.values.push_back(tiles);
    return choice;
  }

  /// The number of ops, from the first on, whose tiling saves the most.
  size_t mostProfitableLength(int64_t tiles) const {
    int64_t saved = 0, mostSaved = 0;
    size_t length = 0;
    for (auto [position, op] : llvm::enumerate(ops_)) {
      if (static_cast<int64_t>(position) * tiles > mostCopiedOps)
        break;
      saved += isKernel(op) ? bytesSavedBy(op, tiles) : 0;
      if (saved > mostSaved) {
        mostSaved = saved;
        length = position + 1;
      }
    }
    return length;
  }

  /// The activations that no longer come from memory, less the weights that are read again.
  int64_t bytesSavedBy(Operation *kernel, int64_t tiles) const {
    int64_t activations = bytesIn(kernel->getResult(0));
    for (Value operand : kernel->getOperands())
      activations += contains(operand) ? bytesIn(rootOf(operand)) : 0;
    int64_t saved = activations > cachedBytes_ ? activations : 0;
    if (isa<MatmulOp, ConvOp>(kernel) && !contains(kernel->getOperand(1)))
      saved -= bytesOf(kernel->getOperand(1)).typical() * (tiles - 1) / weightDiscount;
    return saved;
  }

  /// `bounds` are where each tile starts in the batch, and then where the last ends.
  SmallVector<LiveOut> liveOutsFor(ArrayRef<Extent> bounds) const {
    SmallVector<LiveOut> liveOuts;
    for (Operation *op : ops_) {
      Value result = op->getResult(0);
      if (isView(op) || !isLiveAfter(result, ops_.back()))
        continue;
      LiveOut &liveOut = liveOuts.emplace_back(result);
      for (auto [begin, end] : llvm::zip(bounds, bounds.drop_front()))
        liveOut.slices.push_back(sliceOf(result, batchAxes_.at(result), begin, end));
    }
    return liveOuts;
  }

  void splitUnrolled(int64_t tiles) const {
    Shape bounds;
    for (int64_t tile = 0; tile <= tiles; ++tile)
      bounds.push_back(batch_ * tile / tiles);
    if (SmallVector<LiveOut> liveOuts = liveOutsFor(bounds); !liveOuts.empty())
      tileAndFuse(ops_, liveOuts);
  }

  void splitInLoop() const {
    Extent part = maximum(cachedBytes_ / (bytesOf(largestResult()) / batch_), 1);
    Extent trips = ceilDiv(batch_, part), counter = newCounter(ops_.front());
    Extent first = counter * part, count = part == 1 ? part : minimum(part, batch_ - first);
    if (SmallVector<LiveOut> liveOuts = liveOutsFor({first, first + count}); !liveOuts.empty())
      tileAndFuseInLoop(ops_, liveOuts, counter, trips);
  }

  int64_t cachedBytes_;
  Extent batch_;
  int64_t mostTiles_;
  SmallVector<Operation *> ops_;
  llvm::DenseMap<Value, int64_t> batchAxes_; ///< of the results of `ops_`
};

bool startsGroup(Operation *op) {
  if (!isa<ConvOp, PoolOp>(op))
    return false;
  ArrayRef<Extent> shape = shapeOf(op->getResult(0));
  return productOf(shape) != 0 && mostTilesOf(shape[0]) > 1;
}

} // namespace

void splitBatches(FuncOp function, const Target &target, const GraphChooser &chooser) {
  int64_t cachedBytes = cachedPerL2Byte * l2BudgetOf(target);
  for (Operation *op = &function.front().front(); op;)
    op = startsGroup(op) ? BatchGroup(op, cachedBytes).split(chooser) : op->getNextNode();
  eliminateDeadCode(function);
}

} // namespace tenon
