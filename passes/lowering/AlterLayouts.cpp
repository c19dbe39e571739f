// Layout assignment, in three sweeps:
// 1. Forwards, each result takes the layout that its kernel prefers, or else follows its operands.
// 2. Backwards, a user that needs a particular layout *claims* its operand, whose producer then
//    writes that layout. Each result can be claimed once. Outputs claim first, those of the state
//    before the rest.
// 3. Forwards, a copy is inserted wherever a view or a preference is still not satisfied.
// Tensors go to and from the functions of branches and loops in the plain layout, except for
// those of the state, which keep theirs.
#include "ir/Choices.h"
#include "ir/Compute.h"
#include "ir/ControlFlow.h"
#include "ir/Stages.h"
#include "ir/State.h"
#include "ir/support/Invariant.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"
#include "passes/lowering/ConcatParts.h"

namespace tenon {
namespace {

/// A shorter dimension fills no vector, and is not worth making innermost.
constexpr Extent shortestInnerDimension = 4;

/// Whether a kernel that prefers `preferred` for its first operand runs about as well on `actual`.
bool isAsGoodAs(const Layout &actual, const Layout &preferred, int64_t orVectorsOf) {
  std::optional<int64_t> preferredInner = preferred.innerDimension();
  if (!preferredInner)
    return true;
  if (orVectorsOf == 0)
    return actual.runAlong(*preferredInner) != 1;

  int64_t inner = actual.innerDimension().value_or(*preferredInner);
  Extent run = actual.runAlong(inner);
  if (run % orVectorsOf == 0)
    return true;
  // The last vector of a run is partial. Only a dimension that is not tiled can end so.
  bool isTiled = actual.dimensions[inner].size() != 1;
  return !isTiled && (run.typical() >= orVectorsOf || inner == *preferredInner);
}

/// The layout that `op` prefers for its first operand, unless the operand's own is as good.
std::optional<Layout> unmetInputPreference(Operation *op) {
  LayoutPreferences preferences = choiceOf(op).preferences;
  if (!preferences.input)
    return std::nullopt;
  std::optional<Layout> actual = layoutOf(op->getOperand(0));
  if (actual && isAsGoodAs(*actual, *preferences.input, preferences.orVectorsOf))
    return std::nullopt;
  return preferences.input;
}

/// Whether `layout` is the plain one, at any offset.
bool isPlain(const Layout &layout) {
  return layout.dimensions == Layout::plain(layout.shape()).dimensions;
}

/// The inputs of `op`, if it is a compute, whose rows do not lie in memory as its schedule assumes.
/// Constants have been laid out already.
SmallVector<mlir::OpOperand *> inputsAcrossRows(Operation *op) {
  SmallVector<mlir::OpOperand *> uses;
  auto compute = dyn_cast<ComputeOp>(op);
  for (mlir::OpOperand &use :
       op->getOpOperands().take_front(compute ? compute.getInputs().size() : 0)) {
    std::optional<Layout> actual = layoutOf(use.get());
    std::optional<int64_t> rows = Layout::plain(shapeOf(use.get())).innerDimension();
    if (actual && rows && actual->runAlong(*rows) == 1 && !actual->isUniformAlong(*rows) &&
        !viewConstant(use.get()))
      uses.push_back(&use);
  }
  return uses;
}

//===--- 1. Propagation -------------------------------------------------------------------===//

/// A layout for `shape` whose inner dimension is that of `tensor`; plain if that does not apply.
Layout withInnerDimensionOf(Value tensor, ArrayRef<Extent> shape) {
  std::optional<Layout> layout = layoutOf(tensor);
  std::optional<int64_t> inner = layout ? layout->innerDimension() : std::nullopt;
  if (!inner || shapeOf(tensor).size() != shape.size() ||
      shape[*inner].highest() < shortestInnerDimension)
    return Layout::plain(shape);
  return Layout::blocked(shape, *inner, 0, 0);
}

/// The layout of the first of `operands` that is an activation of `shape`, and not a broadcast.
std::optional<Layout> layoutOfSameShape(ValueRange operands, ArrayRef<Extent> shape) {
  for (Value operand : operands) {
    std::optional<Layout> layout = layoutOf(operand);
    if (layout && shapeOf(operand) == shape && layout->footprint() == productOf(shape) &&
        !viewConstant(operand))
      return layout->compacted();
  }
  return std::nullopt;
}

Layout propagatedThrough(MapOp map) {
  ArrayRef<Extent> shape = shapeOf(map);
  if (std::optional<Layout> layout = layoutOfSameShape(map.getInputs(), shape))
    return *layout;
  // A pad or a resize indexes an image with the same channels, and keeps its inner dimension.
  for (Value table : map.getTables())
    if (rankOf(table) == rankOf(map) && rankOf(table) > 2 && shapeOf(table)[1] == shape[1])
      return withInnerDimensionOf(table, shape);
  return Layout::plain(shape);
}

/// The layout of the result of `op`, unless a user claims another.
Layout propagatedLayout(Operation *op) {
  ArrayRef<Extent> shape = shapeOf(op->getResult(0));
  if (std::optional<Layout> preferred = choiceOf(op).preferences.result)
    return *preferred;
  // The first operand is going to get this layout, so follow that and not its present one.
  if (std::optional<Layout> input = unmetInputPreference(op);
      input && input->shape() == Shape(shape))
    return *input;
  if (isa<ProgramOp>(op))
    return Layout::plain(shape);
  if (auto map = dyn_cast<MapOp>(op))
    return propagatedThrough(map);
  Value first = op->getOperand(0);
  if (isa<ConcatOp>(op))
    return withInnerDimensionOf(first, shape);
  if (std::optional<Layout> layout = layoutOfSameShape(first, shape))
    return *layout;
  return withInnerDimensionOf(first, shape);
}

void propagateLayouts(FuncOp function) {
  for (Operation &op : function.front())
    if (isKernel(&op) || isa<ConcatOp>(op))
      setLayout(op.getResult(0), propagatedLayout(&op));
}

//===--- 2. Claims ------------------------------------------------------------------------===//

void insertCopy(mlir::OpOperand &use, const Layout &layout) {
  Operation *user = use.getOwner(), *producer = use.get().getDefiningOp();
  // A return names no node of the model, so a copy into an output is charged to the producer.
  bool isOutput = producer && isa<mlir::func::ReturnOp>(user);
  OpBuilder builder(user);
  use.set(GraphBuilder(builder, (isOutput ? producer : user)->getLoc()).copy(use.get()));
  setLayout(use.get(), layout);
}

/// The buffer that a tensor is to be written into.
struct Destination {
  int64_t stage = 0; ///< from which its size is known
  Value contents; ///< the argument that it holds already, if a tensor of the state stays in place
};

class LayoutClaims {
public:
  explicit LayoutClaims(FuncOp function) : function_(function), stages_(function) {}

  /// Has the producer of `value` write it in `layout`. Fails if another user claimed it first, if
  /// the views in between do not allow it, or if the producer runs before the destination's stage.
  bool tryClaim(Value value, const Layout &layout, Destination to = {}) {
    Value root = rootOf(value);
    Operation *producer = root.getDefiningOp();
    bool isPlacedCall = isCall(producer) && !stages_.hasOwnArena(root) && !isStateFromBranch(root);
    if ((!root.getDefiningOp<ConcatOp>() && !isKernel(producer) && !isPlacedCall) ||
        claimed_.contains(root))
      return false;
    to.stage = std::max({to.stage, stages_.of(shapeOf(value)), stages_.of(layout.offset)});
    if (to.stage > stages_.at(producer))
      return false;
    std::optional<Layout> rootLayout = rootLayoutFor(value, layout);
    if (!rootLayout || (isPlacedCall && !isPlain(*rootLayout)))
      return false;
    setLayout(root, *rootLayout);
    claimed_[root] = to;
    return true;
  }

  /// Has `use` written in `layout`, by its producer or else by a copy, unless it is there already.
  void claimOrCopy(mlir::OpOperand &use, const Layout &layout, Destination to) {
    if (liesAt(use.get(), to.contents, layout) || tryClaim(use.get(), layout, to))
      return;
    insertCopy(use, layout);
    claimed_[use.get()] = to;
  }

  void claimOutput(mlir::OpOperand &output) {
    unsigned number = output.getOperandNumber();
    Destination to;
    if (std::optional<int64_t> state = stateOfResult(function_, number)) {
      if (isStateFromBranch(output.get()) && claimed_.try_emplace(output.get()).second)
        return;
      if (ArrayRef<Extent> written = bytesWrittenInPlace(function_, number); !written.empty())
        to = {stages_.of(written), stateArgumentOf(function_, *state)};
    }
    if (productOf(shapeOf(output.get())) != 0)
      claimOrCopy(output, outputLayoutOf(function_, number), to);
  }

  /// Has each input written straight into its slice of the result.
  void claimInputsOf(ConcatOp concat) {
    Destination to = claimed_.lookup(concat);
    to.stage = std::max(to.stage, stages_.of(shapeOf(concat)));
    for (auto [use, layout] :
         llvm::zip(concat->getOpOperands(), partLayoutsOf(concat, unwrap(layoutOf(concat)))))
      claimOrCopy(use, layout, to);
  }

private:
  FuncOp function_;
  Stages stages_;
  llvm::DenseMap<Value, Destination> claimed_;
};

void claimLayouts(FuncOp function) {
  LayoutClaims claims(function);
  auto outputs = function.front().getTerminator()->getOpOperands();
  for (bool ofState : {true, false})
    for (mlir::OpOperand &output : outputs.drop_front(returnsCondition(function) ? 1 : 0))
      if (stateOfResult(function, output.getOperandNumber()).has_value() == ofState)
        claims.claimOutput(output);
  for (Operation *op = &function.front().back(); op; op = op->getPrevNode()) {
    if (auto concat = dyn_cast<ConcatOp>(op))
      claims.claimInputsOf(concat);
    else if (std::optional<Layout> preferred = unmetInputPreference(op))
      claims.tryClaim(op->getOperand(0), *preferred);
    else if (isCall(op))
      for (Value operand : op->getOperands())
        claims.tryClaim(operand, Layout::plain(shapeOf(operand)));
    for (mlir::OpOperand *use : inputsAcrossRows(op))
      claims.tryClaim(use->get(), Layout::plain(shapeOf(use->get())));
  }
}

//===--- 3. Copies ------------------------------------------------------------------------===//

/// Whether the function that a branch or a loop calls can take `use` as it lies.
bool canPass(FuncOp function, mlir::OpOperand &use) {
  auto argument = dyn_cast<mlir::BlockArgument>(use.get());
  if (argument && isa<BranchOp>(use.getOwner()) &&
      function.getArgAttr(argument.getArgNumber(), port::state))
    return true;
  return productOf(shapeOf(use.get())) == 0 || isPlain(unwrap(layoutOf(use.get())));
}

void insertCopies(FuncOp function) {
  for (Operation &op : function.front()) {
    if (isView(&op) && !layoutOf(op.getResult(0)))
      insertCopy(op.getOpOperand(0), Layout::plain(shapeOf(op.getOperand(0))));
    else if (std::optional<Layout> preferred = unmetInputPreference(&op))
      insertCopy(op.getOpOperand(0), *preferred);
    else if (isCall(&op))
      for (mlir::OpOperand &use : op.getOpOperands())
        if (!canPass(function, use))
          insertCopy(use, Layout::plain(shapeOf(use.get())));
    for (mlir::OpOperand *use : inputsAcrossRows(&op))
      insertCopy(*use, Layout::plain(shapeOf(use->get())));
  }
}

} // namespace

void alterLayouts(FuncOp function) {
  propagateLayouts(function);
  claimLayouts(function);
  insertCopies(function);
}

} // namespace tenon
