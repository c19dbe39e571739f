// A tensor of the state lies with the axis that runs change outermost. So no stride depends on its
// length, and an append only writes past its end.
//
// Its next value is a tree of concats and views. A leaf that is the old value, and already lies
// where the next one needs it, is kept. If there is such a leaf, the result stays in place, and a
// run writes only the other leaves. Any other result gets a second buffer from the runtime.
#include "ir/Choices.h"
#include "ir/ControlFlow.h"
#include "ir/State.h"
#include "passes/Passes.h"
#include "passes/lowering/ConcatParts.h"

#include "ir/Signature.h"
#include "ir/builders/GraphBuilder.h"

namespace tenon {
namespace {

Layout withOuterAxis(ArrayRef<Extent> shape, int64_t axis) {
  if (axis == 0)
    return Layout::plain(shape);
  Shape stored(shape);
  std::rotate(stored.begin(), &stored[axis], &stored[axis] + 1);
  Layout layout = Layout::plain(stored);
  std::rotate(layout.dimensions.begin(), &layout.dimensions[1], &layout.dimensions[axis] + 1);
  return layout;
}

FuncOp functionOf(const mlir::OpOperand *use) { return use->getOwner()->getParentOfType<FuncOp>(); }

/// Calls `visit` on `argument`, and on each argument of a branch's side that it is passed as.
void forEachAlias(mlir::BlockArgument argument,
                  function_ref<void(FuncOp, mlir::BlockArgument)> visit) {
  visit(cast<FuncOp>(argument.getOwner()->getParentOp()), argument);
  for (mlir::OpOperand &use : argument.getUses()) {
    auto branch = dyn_cast<BranchOp>(use.getOwner());
    if (!branch || argument == branch.getCondition())
      continue;
    unsigned number = use.getOperandNumber() - branch.getInputs().getBeginOperandIndex();
    for (FuncOp side : calleesOf(branch))
      forEachAlias(side.getArgument(number), visit);
  }
}

/// The uses of `value` and of its views, but for the views themselves.
void collectReaders(Value value, SmallVector<mlir::OpOperand *> &readers) {
  for (mlir::OpOperand &use : value.getUses())
    if (isView(use.getOwner()))
      collectReaders(use.getOwner()->getResult(0), readers);
    else
      readers.push_back(&use);
}

/// Whether `after` is a formula of `before` that exceeds it, as `past + new` is of `past`.
bool isLonger(Extent after, Extent before) {
  SmallVector<Extent> own, others;
  before.collectSymbols(own);
  after.collectSymbols(others);
  auto atEqualSizes = [](Extent it) { return it.substituted([](Extent) { return Extent(2); }); };
  return std::ranges::find_first_of(own, others) != own.end() &&
         atEqualSizes(after) > atEqualSizes(before);
}

/// The leaves of a result, by whether they are in place already.
struct Leaves {
  Leaves(mlir::OpOperand &result, Value old, const Layout &layout) : old(old) {
    add(result, layout);
  }

  void add(mlir::OpOperand &use, const Layout &layout) {
    auto concat = rootOf(use.get()).getDefiningOp<ConcatOp>();
    if (std::optional<Layout> whole = concat ? rootLayoutFor(use.get(), layout) : std::nullopt) {
      for (auto [input, part] : llvm::zip(concat->getOpOperands(), partLayoutsOf(concat, *whole)))
        add(input, part);
    } else if (liesAt(use.get(), old, layout)) {
      kept.push_back(&use);
    } else {
      Extent after = layout.offset + 1;
      for (const Factors &factors : layout.dimensions)
        for (Factor factor : factors)
          after += factor.reach();
      begin = written.empty() ? layout.offset : minimum(begin, layout.offset);
      end = written.empty() ? after : maximum(end, after);
      written.push_back(&use);
    }
  }

  bool overwrites() const {
    return !written.empty() && !isSurelyAtMost(productOf(shapeOf(old)), begin);
  }

  Value old;
  SmallVector<mlir::OpOperand *> kept, written;
  Extent begin = 0, end = 0; ///< of the elements that are written
};

/// Has all kernels that read the old value run before it is overwritten. False if they cannot.
bool writeAfterReads(const Leaves &leaves) {
  SmallVector<mlir::OpOperand *> readers;
  collectReaders(leaves.old, readers);
  llvm::erase_if(readers, [&](mlir::OpOperand *it) { return llvm::is_contained(leaves.kept, it); });
  auto followsReaders = [&](Operation *op) {
    return op && llvm::all_of(readers, [&](mlir::OpOperand *reader) {
             return isKernel(reader->getOwner()) && reader->getOwner()->isBeforeInBlock(op);
           });
  };
  if (!llvm::all_of(leaves.written, [&](auto *leaf) { return followsReaders(leaf->getOwner()); }))
    return false;
  for (mlir::OpOperand *leaf : leaves.written) {
    if (followsReaders(rootOf(leaf->get()).getDefiningOp()))
      continue;
    OpBuilder builder(leaf->getOwner());
    leaf->set(GraphBuilder(builder, leaf->getOwner()->getLoc()).copy(leaf->get()));
  }
  return true;
}

class StateTensor {
public:
  StateTensor(FuncOp model, unsigned result, int64_t state)
      : model_(model), builder_(model), result_(result), state_(state),
        argument_(stateArgumentOf(model, state)) {}

  void place() {
    mlir::Attribute number = builder_.getI64IntegerAttr(state_);
    forEachAlias(argument_, [&](FuncOp function, mlir::BlockArgument alias) {
      function.setArgAttr(alias.getArgNumber(), port::state, number);
    });
    if (std::optional<int64_t> axis = growingAxis()) {
      setOuterAxis(*axis);
      model_.setArgAttr(argument_.getArgNumber(), port::grows, builder_.getUnitAttr());
    } else {
      keepThroughPlaceholders();
      setOuterAxis(overwrittenAxis().value_or(0));
    }
    placeResult(model_, result_, /*mayOverwrite=*/true);
  }

private:
  /// The axis along which `use` joins something to a part of the old value.
  std::optional<int64_t> joinedAxisOf(mlir::OpOperand *use) const {
    Value old = stateArgumentOf(functionOf(use), state_);
    auto concat = use->get().getDefiningOp<ConcatOp>();
    if (concat && llvm::any_of(concat.getInputs(), [&](Value it) { return rootOf(it) == old; }))
      return concat.getAxis();
    return std::nullopt;
  }

  std::optional<int64_t> growingAxis() const {
    for (mlir::OpOperand *next : finalValuesOf(model_, result_))
      for (auto [axis, after, before] : llvm::enumerate(shapeOf(next->get()), shapeOf(argument_)))
        if (isLonger(after, before) || (after != before && joinedAxisOf(next) == axis))
          return axis;
    return std::nullopt;
  }

  /// The axis along which some rows are replaced, and the others stay where they are.
  std::optional<int64_t> overwrittenAxis() const {
    for (mlir::OpOperand *next : finalValuesOf(model_, result_)) {
      Value old = stateArgumentOf(functionOf(next), state_);
      if (std::optional<int64_t> axis = joinedAxisOf(next);
          axis && !Leaves(*next, old, Layout::plain(shapeOf(next->get()))).kept.empty())
        return axis;
    }
    return std::nullopt;
  }

  /// After its first step, Optimum's merged decoder returns an empty tensor for the cross-attention
  /// cache, to mean that it is unchanged. This returns the old value instead.
  void keepThroughPlaceholders() {
    for (mlir::OpOperand *next : finalValuesOf(model_, result_)) {
      FuncOp function = functionOf(next);
      Value old = stateArgumentOf(function, state_);
      if (!old || productOf(shapeOf(next->get())) != 0)
        continue;
      next->set(old);
      updateSignature(function);
    }
  }

  mlir::Attribute layoutFor(Value tensor) const {
    return toAttribute(tensor.getContext(), withOuterAxis(shapeOf(tensor), axis_));
  }

  void setOuterAxis(int64_t axis) {
    axis_ = axis;
    model_.setArgAttr(argument_.getArgNumber(), port::outerAxis, builder_.getI64IntegerAttr(axis));
    forEachAlias(argument_, [&](FuncOp function, mlir::BlockArgument alias) {
      function.setArgAttr(alias.getArgNumber(), layoutAttr, layoutFor(alias));
    });
  }

  void placeResult(FuncOp function, unsigned number, bool mayOverwrite) {
    mlir::OpOperand &result = function.front().getTerminator()->getOpOperand(number);
    Value next = result.get(), old = stateArgumentOf(function, state_);
    Layout layout = withOuterAxis(shapeOf(next), axis_);
    function.setResultAttr(number, port::state, builder_.getI64IntegerAttr(state_));
    function.setResultAttr(number, layoutAttr, layoutFor(next));

    if (auto branch = next.getDefiningOp<BranchOp>(); branch && !isStateFromBranch(next)) {
      setLayout(next, layout);
      for (FuncOp side : calleesOf(branch))
        placeResult(side, cast<mlir::OpResult>(next).getResultNumber(),
                    mayOverwrite && old && old.hasOneUse());
    } else if (old) {
      Leaves leaves(result, old, layout);
      if (leaves.kept.empty() ||
          (leaves.overwrites() && !(mayOverwrite && writeAfterReads(leaves))))
        return;
      int64_t bytes = bytesOf(elementOf(next));
      function.setResultAttr(
          number, port::inPlace,
          ExtentsAttr::get(next.getContext(), Shape{leaves.begin * bytes, leaves.end * bytes}));
    }
  }

  FuncOp model_;
  mlir::Builder builder_;
  unsigned result_;
  int64_t state_;
  mlir::BlockArgument argument_;
  int64_t axis_ = 0;
};

} // namespace

void placeState(FuncOp function) {
  if (function.isPrivate())
    return;
  for (unsigned result : llvm::seq(function.getNumResults()))
    if (std::optional<int64_t> state = stateOfResult(function, result))
      StateTensor(function, result, *state).place();
}

} // namespace tenon
