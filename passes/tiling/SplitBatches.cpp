// Tiles and fuses along the batch. A group starts at a convolution or a pool, whose first axis is
// known to be the batch, and follows that axis through views and kernels. It ends where reading the
// weights again for each tile costs more than keeping the activations in cache saves.
#include "passes/Passes.h"
#include "passes/Rewriting.h"
#include "passes/tiling/TileAndFuse.h"

namespace tenon {
namespace {

/// The loop over tiles is unrolled, so every tile adds its launches to the entry point.
constexpr int64_t mostTiles = 64, mostCopiedOps = 1 << 15;

/// Weights are prefetched, so this many of their bytes cost as much as one of activations.
constexpr int64_t weightDiscount = 4;

/// Beyond its L2, a core can count on a few times as much of the shared cache.
constexpr int64_t cachedPerL2Byte = 4;

/// The most equal tiles, up to the limit, that the batch of `op` divides into.
int64_t mostTilesOf(Operation *op) {
  Extent batch = shapeOf(op->getResult(0))[0];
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
      : cachedBytes_(cachedBytes), mostTiles_(mostTilesOf(first)) {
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
  Operation *split() {
    int64_t tiles = fewestTilesThatFit();
    size_t length = mostProfitableLength(tiles);
    if (tiles == 1 || length < 2)
      return ops_.back()->getNextNode();

    ops_.truncate(length);
    Operation *next = ops_.back()->getNextNode();
    if (SmallVector<LiveOut> liveOuts = liveOutsFor(tiles); !liveOuts.empty())
      tileAndFuse(ops_, liveOuts);
    return next;
  }

private:
  void add(Operation *op, int64_t batchAxis) {
    batchAxes_[op->getResult(0)] = batchAxis;
    ops_.push_back(op);
  }

  bool contains(Value value) const { return batchAxes_.contains(value); }

  /// The last tile, since a slice that starts at 0 would match along any axis.
  Slice probeOf(Value tensor, int64_t axis) const {
    return equalSlice(tensor, axis, mostTiles_ - 1, mostTiles_);
  }

  /// The axis along which a tile of `op` reads just the same tile of its operands in the group.
  std::optional<int64_t> batchAxisOf(Operation *op) const {
    if (op->getNumResults() != 1 || !isFixed(shapeOf(op->getResult(0))))
      return std::nullopt;
    auto isSameTile = [&](Value operand, std::optional<Slice> slice) {
      return !contains(operand) || slice == probeOf(operand, batchAxes_.at(operand));
    };
    Value result = op->getResult(0);
    int64_t candidates = isa<ConvOp, PoolOp>(op) ? 1 : rankOf(result);
    for (int64_t axis = 0; axis < candidates; ++axis) {
      if (shapeOf(result)[axis] % mostTiles_ != 0)
        continue;
      std::optional<OperandSlices> slices = operandSlicesOf(op, probeOf(result, axis));
      if (slices && llvm::all_of_zip(op->getOperands(), *slices, isSameTile))
        return axis;
    }
    return std::nullopt;
  }

  /// So that a tile of the largest result stays in cache.
  int64_t fewestTilesThatFit() const {
    int64_t largest = 0, tiles = 1;
    for (Operation *op : ops_)
      largest = std::max(largest, isKernel(op) ? bytesOf(op->getResult(0)).fixed() : 0);
    while (tiles < mostTiles_ && (mostTiles_ % tiles != 0 || largest > cachedBytes_ * tiles))
      ++tiles;
    return tiles;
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
    int64_t activations = bytesOf(kernel->getResult(0)).fixed();
    for (Value operand : kernel->getOperands())
      activations += contains(operand) ? bytesOf(rootOf(operand)).fixed() : 0;
    int64_t saved = activations > cachedBytes_ ? activations : 0;
    if (isa<MatmulOp, ConvOp>(kernel) && !contains(kernel->getOperand(1)))
      saved -= bytesOf(kernel->getOperand(1)).fixed() * (tiles - 1) / weightDiscount;
    return saved;
  }

  SmallVector<LiveOut> liveOutsFor(int64_t tiles) const {
    SmallVector<LiveOut> liveOuts;
    for (Operation *op : ops_) {
      Value result = op->getResult(0);
      if (isView(op) || !isLiveAfter(result, ops_.back()))
        continue;
      LiveOut &liveOut = liveOuts.emplace_back(result);
      for (int64_t tile = 0; tile < tiles; ++tile)
        liveOut.slices.push_back(equalSlice(result, batchAxes_.at(result), tile, tiles));
    }
    return liveOuts;
  }

  int64_t cachedBytes_, mostTiles_;
  SmallVector<Operation *> ops_;
  llvm::DenseMap<Value, int64_t> batchAxes_; ///< of the results of `ops_`
};

bool startsGroup(Operation *op) {
  return isa<ConvOp, PoolOp>(op) && isFixed(shapeOf(op->getResult(0))) &&
         countOf(shapeOf(op->getResult(0))) > 0 && mostTilesOf(op) > 1;
}

} // namespace

void splitBatches(FuncOp function, const Target &target) {
  int64_t cachedBytes = cachedPerL2Byte * l2BudgetOf(target);
  for (Operation *op = &function.front().front(); op;)
    op = startsGroup(op) ? BatchGroup(op, cachedBytes).split() : op->getNextNode();
}

} // namespace tenon
