// Three sweeps. Forwards, each result takes the layout that its kernel preferences, or that its
// operands have. Backwards, users that need a particular layout claim their producers' results.
// Forwards again, a copy goes wherever a view or a wish is still not met.
#include "ir/Choices.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"

namespace tenon {
namespace {

/// `shape` with the inner dimension of `model`, a tensor of the same rank, innermost.
Layout withInnerOf(ArrayRef<Extent> shape, Value model) {
  std::optional<Layout> layout = layoutOf(model);
  std::optional<int64_t> inner = layout ? layout->innerDimension() : std::nullopt;
  if (!inner || shapeOf(model).size() != shape.size() || shape[*inner] < 4)
    return Layout::plain(shape);
  return Layout::blocked(shape, *inner, 0, 0);
}

/// The layout that `op` preferences for its first operand, if the one it has will not do.
std::optional<Layout> unmetWish(Operation *op) {
  LayoutPreferences preferences = choiceOf(op).preferences;
  std::optional<Layout> layout = preferences.input ? layoutOf(op->getOperand(0)) : std::nullopt;
  std::optional<int64_t> wanted = layout ? preferences.input->innerDimension() : std::nullopt;
  if (!wanted)
    return layout ? std::nullopt : preferences.input;
  if (preferences.orVectorsOf == 0)
    return layout->runAlong(*wanted) > 1 ? std::nullopt : preferences.input;
  int64_t inner = layout->innerDimension().value_or(*wanted);
  Extent run = layout->runAlong(inner);
  bool isWhole =
      layout->dimensions[inner].size() == 1 && (run >= preferences.orVectorsOf || inner == *wanted);
  return isWhole || run % preferences.orVectorsOf == 0 ? std::nullopt : preferences.input;
}

Layout naturalLayout(Operation *op) {
  Value result = op->getResult(0);
  ArrayRef<Extent> shape = shapeOf(result);
  if (std::optional<Layout> wished = choiceOf(op).preferences.result)
    return *wished;
  if (std::optional<Layout> input = unmetWish(op); input && input->shape() == Shape(shape))
    return *input;
  if (isa<ProgramOp>(op))
    return Layout::plain(shape);
  if (isa<ConcatOp>(op))
    return withInnerOf(shape, op->getOperand(0));

  auto map = dyn_cast<MapOp>(op);
  for (Value operand : map ? map.getInputs() : op->getOperands().take_front()) {
    std::optional<Layout> layout = layoutOf(operand);
    if (layout && shapeOf(operand) == shape && layout->footprint() == countOf(shape) &&
        !viewConstant(operand))
      return layout->compacted();
  }
  if (!map)
    return withInnerOf(shape, op->getOperand(0));
  // Pads and resizes keep the channels of the table that they read.
  for (Value table : map.getTables())
    if (rankOf(table) == rankOf(result) && rankOf(table) > 2 && shapeOf(table)[1] == shape[1])
      return withInnerOf(shape, table);
  return Layout::plain(shape);
}

void insertCopy(mlir::OpOperand &use, const Layout &layout) {
  OpBuilder builder(use.getOwner());
  Operation *producer = use.get().getDefiningOp();
  Location location =
      (producer && isa<mlir::func::ReturnOp>(use.getOwner()) ? producer : use.getOwner())->getLoc();
  use.set(GraphBuilder(builder, location).copy(use.get()));
  setLayout(use.get(), layout);
}

class Claims {
public:
  /// Has the producer of `value` write it in `layout`, if the views between allow and no other user
  /// was first.
  bool claim(Value value, const Layout &layout) {
    Value root = rootOf(value);
    Operation *producer = root.getDefiningOp();
    auto concat = llvm::dyn_cast_or_null<ConcatOp>(producer);
    std::optional<Layout> wanted = layout;
    SmallVector<Operation *> views = viewsOf(value);
    for (Operation *view : llvm::reverse(views))
      if (wanted)
        wanted = wanted->before(view);
    if (!wanted || !(concat || isKernel(producer)) || claimed_.contains(root) ||
        (concat && wanted->dimensions[concat.getAxis()].size() > 1))
      return false;
    setLayout(root, *wanted);
    claimed_.insert(root);
    return true;
  }

  /// Has `use` written in place, by its producer or else by a copy.
  void place(mlir::OpOperand &use, const Layout &layout) {
    if (!claim(use.get(), layout)) {
      insertCopy(use, layout);
      claimed_.insert(use.get());
    }
  }

  void placeInputsOf(ConcatOp concat) {
    Layout whole = *layoutOf(concat);
    Shape starts(rankOf(concat), 0), steps(rankOf(concat), 1);
    for (mlir::OpOperand &use : concat->getOpOperands()) {
      place(use, *whole.sliced(starts, steps, shapeOf(use.get())));
      starts[concat.getAxis()] += shapeOf(use.get())[concat.getAxis()];
    }
  }

private:
  llvm::DenseSet<Value> claimed_;
};

void claimLayouts(FuncOp function) {
  Claims claims;
  for (mlir::OpOperand &use : function.front().getTerminator()->getOpOperands()) {
    auto given = function.getResultAttrOfType<mlir::StringAttr>(use.getOperandNumber(), layoutAttr);
    if (countOf(shapeOf(use.get())) > 0)
      claims.place(use, given ? *Layout::parse(given) : Layout::plain(shapeOf(use.get())));
  }
  for (Operation *op = &function.front().back(); op; op = op->getPrevNode()) {
    if (auto concat = dyn_cast<ConcatOp>(op))
      claims.placeInputsOf(concat);
    else if (std::optional<Layout> wish = unmetWish(op))
      claims.claim(op->getOperand(0), *wish);
  }
}

} // namespace

void alterLayouts(FuncOp function) {
  for (Operation &op : function.front())
    if (isKernel(&op) || isa<ConcatOp>(op))
      setLayout(op.getResult(0), naturalLayout(&op));

  claimLayouts(function);

  for (Operation &op : function.front()) {
    if (isView(&op) && !layoutOf(op.getResult(0)))
      insertCopy(op.getOpOperand(0), Layout::plain(shapeOf(op.getOperand(0))));
    else if (std::optional<Layout> wish = unmetWish(&op))
      insertCopy(op.getOpOperand(0), *wish);
  }
}

} // namespace tenon
