#include "passes/tiling/TileAndFuse.h"

#include "ir/support/Invariant.h"
#include "passes/Rewriting.h"

#include "llvm/ADT/TypeSwitch.h"

namespace tenon {
namespace {

/// The window of a convolution or a pool along one spatial axis.
struct AxisWindow {
  AxisWindow(Operation *op, int64_t axis) {
    auto read = [&](auto known, ArrayRef<int64_t> window) {
      stride = known.getStrides()[axis - 2];
      pad = known.getPads()[axis - 2];
      span = (window[axis - 2] - 1) * known.getDilations()[axis - 2] + 1;
    };
    if (auto conv = dyn_cast<ConvOp>(op))
      read(conv, fixed(shapeOf(conv.getWeight()).drop_front(2)));
    else
      read(cast<PoolOp>(op), cast<PoolOp>(op).getWindow());
  }

  /// Where in the input the window of an output starts; negative in the padding.
  Extent startOf(Extent output) const { return output * stride - pad; }

  int64_t stride = 1, pad = 0;
  int64_t span = 1; ///< from its first tap to its last, with dilation
};

/// For a convolution or a pool, which can be tiled along any axis but the channels.
std::optional<Slice> inputOfWindows(Operation *op, Slice slice) {
  if (slice.axis == 0)
    return slice;
  if (slice.axis == 1)
    return std::nullopt;
  AxisWindow window(op, slice.axis);
  Extent extent = shapeOf(op->getOperand(0))[slice.axis];
  Slice input{slice.axis, maximum(window.startOf(slice.begin), 0),
              minimum(window.startOf(slice.end - 1) + window.span, extent)};
  return input.size() > 0 ? std::optional(input) : std::nullopt;
}

/// Looks for an axis of the input with as many elements outside it as the slice's axis has, and on
/// whose positions the slice begins and ends.
std::optional<Slice> inputOfReshape(ReshapeOp reshape, Slice slice) {
  ArrayRef<Extent> input = shapeOf(reshape.getInput()), result = shapeOf(reshape);
  Extent resultStride = productOf(result.drop_front(slice.axis + 1));
  Extent begin = slice.begin * resultStride, end = slice.end * resultStride;
  for (int64_t axis = 0; axis < std::ssize(input); ++axis) {
    Extent stride = productOf(input.drop_front(axis + 1));
    bool matches = input[axis] != 1 && stride * input[axis] == resultStride * result[slice.axis];
    if (matches && begin % stride == 0 && end % stride == 0)
      return Slice{axis, begin / stride, end / stride};
  }
  return std::nullopt;
}

/// The slice of the first operand that `slice` of the result is computed from, if there is one.
std::optional<Slice> firstOperandSliceOf(Operation *op, Slice slice) {
  auto sameIf = [&](bool holds) { return holds ? std::optional(slice) : std::nullopt; };
  int64_t axis = slice.axis, last = rankOf(op->getResult(0)) - 1;
  return llvm::TypeSwitch<Operation *, std::optional<Slice>>(op)
      .Case([&](ReshapeOp reshape) { return inputOfReshape(reshape, slice); })
      .Case([&](TransposeOp view) {
        return Slice{view.getPermutation()[axis], slice.begin, slice.end};
      })
      .Case([&](SliceOp view) {
        return sameIf(view.getStarts()[axis] == 0 && view.getSteps()[axis] == 1);
      })
      .Case([&](BroadcastOp view) { return sameIf(shapeOf(view.getInput())[axis] != 1); })
      .Case<ConvOp, PoolOp>([&](auto) { return inputOfWindows(op, slice); })
      .Case<ConcatOp, ReduceOp, SoftmaxOp, NormalizeOp>(
          [&](auto known) { return sameIf(static_cast<int64_t>(known.getAxis()) != axis); })
      .Case([&](MatmulOp) { return sameIf(axis < last); })
      .Case([&](AttentionOp attention) {
        // Heads may share their keys, and not every operand has heads.
        bool hasOneRank = attention->getNumOperands() == 3 + attention.getExtras().size();
        return sameIf(axis < last - 1 && hasOneRank &&
                      shapeOf(attention.getKeys())[axis] == shapeOf(attention)[axis]);
      })
      .Default([&](auto) { return sameIf(isElementwise(op) && op->getNumOperands() > 0); });
}

/// For each result in a group, the slices of it that one tile needs.
using NeededSlices = llvm::DenseMap<Value, SmallVector<Slice, 1>>;

/// Propagates the live-outs' slices backwards. Null if an op cannot be tiled, or needs all of a
/// result in the group.
std::optional<NeededSlices> inferSlices(ArrayRef<Operation *> group, ArrayRef<LiveOut> liveOuts,
                                        size_t tile) {
  NeededSlices needed;
  for (Operation *op : group)
    needed[op->getResult(0)] = {};
  for (const LiveOut &liveOut : liveOuts)
    needed[liveOut.result] = {liveOut.slices[tile]};
  for (Operation *op : llvm::reverse(group)) {
    for (Slice slice : needed[op->getResult(0)]) {
      std::optional<OperandSlices> slices = operandSlicesOf(op, slice);
      if (!slices)
        return std::nullopt;
      for (auto [operand, operandSlice] : llvm::zip(op->getOperands(), *slices)) {
        auto inGroup = needed.find(operand);
        if (inGroup == needed.end())
          continue;
        if (!operandSlice)
          return std::nullopt;
        if (!llvm::is_contained(inGroup->second, *operandSlice))
          inGroup->second.push_back(*operandSlice);
      }
    }
  }
  return needed;
}

/// For each tensor, the values that hold its slices in one tile.
class BuiltSlices {
public:
  /// Null until it is set.
  Value &of(Value tensor, Slice slice) {
    auto &slices = built_[tensor];
    auto *known = llvm::find_if(slices, [&](const auto &each) { return each.first == slice; });
    return known == slices.end() ? slices.emplace_back(slice, nullptr).second : known->second;
  }

private:
  llvm::DenseMap<Value, SmallVector<std::pair<Slice, Value>, 1>> built_;
};

/// Clones `op` to compute `slice` alone. Operands from outside the group are sliced with views.
Value buildSlice(OpBuilder &builder, Operation *op, Slice slice, BuiltSlices &built) {
  GraphBuilder graph(builder, op->getLoc());
  OperandSlices slices = unwrap(operandSlicesOf(op, slice));
  SmallVector<Value> operands(op->getOperands());
  for (auto [operand, needed] : llvm::zip(operands, slices)) {
    if (!needed)
      continue;
    Value &known = built.of(operand, *needed);
    if (!known)
      known = graph.sliceAlong(operand, needed->axis, needed->begin, needed->size());
    operand = known;
  }

  Operation *copy = builder.clone(*op);
  copy->setOperands(operands);
  Shape shape(shapeOf(op->getResult(0)));
  shape[slice.axis] = slice.size();
  copy->getResult(0).setType(withShape(op->getResult(0), shape));
  // Only a tile at the edge of the image still has padding before it.
  if (isa<ConvOp, PoolOp>(op) && slice.axis >= 2) {
    auto pads = llvm::to_vector(op->getAttrOfType<mlir::DenseI64ArrayAttr>("pads").asArrayRef());
    pads[slice.axis - 2] =
        (unwrap(slices[0]).begin - AxisWindow(op, slice.axis).startOf(slice.begin)).fixed();
    copy->setAttr("pads", builder.getDenseI64ArrayAttr(pads));
  }
  return copy->getResult(0);
}

} // namespace

std::optional<OperandSlices> operandSlicesOf(Operation *op, Slice slice) {
  if (op->getNumResults() != 1 || productOf(shapeOf(op->getResult(0))) == 0)
    return std::nullopt;
  std::optional<Slice> first = firstOperandSliceOf(op, slice);
  if (!first)
    return std::nullopt;
  // The other operands are sliced as the result is, except for a weight, which is read whole.
  OperandSlices slices(op->getNumOperands(), slice);
  slices[0] = first;
  if (isa<ConvOp>(op) || (isa<MatmulOp>(op) && slice.axis == rankOf(op->getResult(0)) - 2))
    slices[1] = std::nullopt;
  return slices;
}

std::optional<SmallVector<Value>> buildTile(OpBuilder &builder, ArrayRef<Operation *> group,
                                            ArrayRef<LiveOut> liveOuts, size_t tile) {
  std::optional<NeededSlices> needed = inferSlices(group, liveOuts, tile);
  if (!needed)
    return std::nullopt;
  BuiltSlices built;
  for (Operation *op : group) {
    for (Slice slice : needed->at(op->getResult(0))) {
      Value result = buildSlice(builder, op, slice, built);
      built.of(op->getResult(0), slice) = result;
    }
  }
  return llvm::map_to_vector(liveOuts, [&](const LiveOut &liveOut) {
    return built.of(liveOut.result, liveOut.slices[tile]);
  });
}

void eraseGroup(ArrayRef<Operation *> group, Operation *next) {
  // The ops that are still in use are views of live-outs, and move to after what they now read.
  for (Operation *op : llvm::reverse(group)) {
    if (op->use_empty()) {
      op->erase();
    } else {
      op->moveBefore(next);
      next = op;
    }
  }
}

void tileAndFuse(ArrayRef<Operation *> group, ArrayRef<LiveOut> liveOuts) {
  auto tiles = llvm::seq(liveOuts.front().slices.size());
  if (!llvm::all_of(tiles, [&](size_t tile) { return inferSlices(group, liveOuts, tile); }))
    return;
  Operation *next = group.back()->getNextNode();
  OpBuilder builder(next);
  std::vector<SmallVector<Value>> pieces(liveOuts.size());
  for (size_t tile : tiles) {
    SmallVector<Value> built = unwrap(buildTile(builder, group, liveOuts, tile));
    for (auto [values, piece] : llvm::zip(pieces, built))
      values.push_back(piece);
  }
  for (auto [liveOut, values] : llvm::zip(liveOuts, pieces)) {
    Value result = liveOut.result;
    result.replaceAllUsesWith(
        GraphBuilder(builder, result.getLoc()).concat(values, liveOut.slices.front().axis));
  }
  eraseGroup(group, next);
}

int64_t l2BudgetOf(const Target &target) {
  // Two threads may share a core, and an eighth of its cache is left for weights and code.
  int64_t cores = std::max<int64_t>(target.threads / 2, 1);
  return cores * (target.machine.tilingL2Bytes * 7 / 8);
}

} // namespace tenon
