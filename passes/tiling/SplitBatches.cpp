// A stretch starts at a convolution or a pool, which say what the batch is, and follows the batch
// through views and kernels. It ends where reading the weights once for each part costs more than
// the cache saves.
#include "ir/weights/Constants.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"
#include "passes/tiling/Parts.h"

namespace tenon {
namespace {

/// Every part adds its launches to the entry point.
constexpr int64_t mostParts = 64, mostCopiedOps = 1 << 15;

/// Weights are fetched ahead, so this many of their bytes cost as much as one of activations.
constexpr int64_t weightDiscount = 4;

/// The most parts, up to a limit, that a batch can be cut into.
int64_t finestCut(Extent batch) {
  int64_t count = std::min(batch, mostParts);
  while (batch % count != 0)
    --count;
  return count;
}

class Stretch {
public:
  /// The longest that can be cut.
  explicit Stretch(Operation *first) : finest_(finestCut(shapeOf(first->getResult(0))[0])) {
    for (Operation *op = first; op; op = op->getNextNode()) {
      if (op != first &&
          llvm::none_of(op->getOperands(), [&](Value v) { return axes_.contains(v); }))
        continue;
      std::optional<int64_t> axis = op == first ? 0 : batchAxisOf(op);
      if (!axis)
        break;
      axes_[op->getResult(0)] = *axis;
      ops_.push_back(op);
    }
  }

  /// Cuts as much of it as repays that, and returns the op after it.
  Operation *split(int64_t cachedBytes) {
    int64_t count = partsFor(cachedBytes), gain = 0, bestGain = 0;
    size_t length = 0;
    for (auto [position, op] : llvm::enumerate(ops_)) {
      gain += isKernel(op) ? gainOf(op, count, cachedBytes) : 0;
      if (gain > bestGain && static_cast<int64_t>(position) * count <= mostCopiedOps)
        std::tie(bestGain, length) = std::pair(gain, position + 1);
    }
    if (count == 1 || length < 2)
      return ops_.back()->getNextNode();

    ops_.truncate(length);
    Operation *next = ops_.back()->getNextNode();
    SmallVector<Exit> exits;
    for (Operation *op : ops_) {
      Value result = op->getResult(0);
      if (isView(op) || !isUsedAfter(result, ops_.back()))
        continue;
      Exit &exit = exits.emplace_back(result);
      for (int64_t number = 0; number < count; ++number)
        exit.parts.push_back(equalPart(result, axes_[result], number, count));
    }
    if (!exits.empty())
      computeInParts(ops_, exits);
    return next;
  }

private:
  /// The axis along which a part of `op` takes the same part of its operands in the stretch.
  std::optional<int64_t> batchAxisOf(Operation *op) const {
    auto isInStep = [&](Value operand, std::optional<Part> part) {
      return !axes_.contains(operand) ||
             part == equalPart(operand, axes_.at(operand), finest_ - 1, finest_);
    };
    for (int64_t axis = 0; op->getNumResults() == 1 && axis < rankOf(op->getResult(0)); ++axis) {
      Value result = op->getResult(0);
      if (shapeOf(result)[axis] % finest_ != 0 || (isa<ConvOp, PoolOp>(op) && axis > 0))
        continue;
      auto parts = operandPartsOf(op, equalPart(result, axis, finest_ - 1, finest_));
      if (parts && llvm::all_of_zip(op->getOperands(), *parts, isInStep))
        return axis;
    }
    return std::nullopt;
  }

  /// The fewest parts whose tensors all fit.
  int64_t partsFor(int64_t cachedBytes) const {
    int64_t largest = 0, count = 1;
    for (Operation *op : ops_)
      largest = std::max(largest, isKernel(op) ? bytesOf(op->getResult(0)) : 0);
    while (count < finest_ && (finest_ % count != 0 || largest > cachedBytes * count))
      ++count;
    return count;
  }

  /// In bytes that no longer come from memory.
  int64_t gainOf(Operation *kernel, int64_t count, int64_t cachedBytes) const {
    int64_t activations = bytesOf(kernel->getResult(0));
    for (Value operand : kernel->getOperands())
      activations += axes_.contains(operand) ? bytesOf(rootOf(operand)) : 0;
    bool hasWeight = isa<MatmulOp, ConvOp>(kernel) && !axes_.contains(kernel->getOperand(1));
    return (activations > cachedBytes ? activations : 0) -
           (hasWeight ? bytesOf(kernel->getOperand(1)) * (count - 1) / weightDiscount : 0);
  }

  static bool isUsedAfter(Value value, Operation *last) {
    return llvm::any_of(value.getUsers(), [&](Operation *user) {
      return last->isBeforeInBlock(user) || (isView(user) && isUsedAfter(user->getResult(0), last));
    });
  }

  int64_t finest_;
  SmallVector<Operation *> ops_;
  llvm::DenseMap<Value, int64_t> axes_;
};

} // namespace

void splitBatches(FuncOp function, int64_t threads) {
  // Beyond its own caches, a core can count on a few times as much of the shared one.
  int64_t cachedBytes = 4 * nearBytes(threads);
  for (Operation *op = &function.front().front(); op;) {
    bool starts = isa<ConvOp, PoolOp>(op) && countOf(shapeOf(op->getResult(0))) > 0 &&
                  finestCut(shapeOf(op->getResult(0))[0]) > 1;
    op = starts ? Stretch(op).split(cachedBytes) : op->getNextNode();
  }
}

} // namespace tenon
