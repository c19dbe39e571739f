#include "passes/tiling/TileInLoop.h"

#include "ir/ControlFlow.h"
#include "ir/builders/GraphBuilder.h"
#include "ir/extents/Uses.h"
#include "passes/Passes.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/IRMapping.h"

namespace tenon {
namespace {

/// Tensors cross a call in the plain layout. So one is transposed on the way, with the axis of its
/// tiles first and an image's channels last, where its kernels would have put them.
SmallVector<int64_t> orderInCalls(Value tensor, int64_t tiledAxis) {
  auto order = llvm::to_vector(llvm::seq(rankOf(tensor)));
  std::rotate(order.begin(), order.begin() + tiledAxis, order.begin() + tiledAxis + 1);
  bool isImage = order.size() > 2 && tiledAxis == 0 &&
                 llvm::isa_and_nonnull<ConvOp, PoolOp, MapOp, ConcatOp>(tensor.getDefiningOp());
  if (isImage)
    std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

/// A new function, into which ops are copied with whatever they read.
class LoopBody {
public:
  explicit LoopBody(Operation *call) : builder(call->getContext()), outside_(call) {
    function = FuncOp::create(call->getLoc(), "tile", builder.getFunctionType({}, {}));
    function.setPrivate();
    mlir::SymbolTable(call->getParentOfType<mlir::ModuleOp>()).insert(function);
    builder.setInsertionPointToStart(function.addEntryBlock());
  }

  Operation *copy(Operation *op) {
    for (Value operand : op->getOperands())
      if (!mapping.contains(operand))
        capture(operand);
    return builder.clone(*op, mapping);
  }

  /// Moves the care of each weight's bytes to its copy, if nothing outside reads them any more.
  void takeOverWeights() {
    for (auto [original, copied] : weights_) {
      original->removeAttr("owner");
      if (isRead(original->getResult(0)))
        copied->removeAttr("owner");
    }
  }

  /// Undoes it all.
  void discard() { function.erase(); }

  OpBuilder builder;
  FuncOp function;
  mlir::IRMapping mapping;
  SmallVector<Value> inputs; ///< what the caller passes

private:
  /// Whether `op` launches nothing and holds no activation: a weight or a view.
  static bool isFree(Operation *op) {
    return op && !isKernel(op) && !isa<ConcatOp, BranchOp, LoopOp>(op);
  }

  static bool isRead(Value value) {
    return llvm::any_of(value.getUsers(), [](Operation *user) {
      return !isView(user) || isRead(user->getResult(0));
    });
  }

  void capture(Value value) {
    if (Operation *producer = value.getDefiningOp(); isFree(producer)) {
      Operation *copied = copy(producer);
      if (isa<ConstantOp>(producer))
        weights_.emplace_back(producer, copied);
      return;
    }
    SmallVector<int64_t> order =
        rankOf(value) > 0 ? orderInCalls(value, 0) : SmallVector<int64_t>();
    inputs.push_back(GraphBuilder(outside_, value.getLoc()).transpose(value, order));
    Value argument = function.front().addArgument(inputs.back().getType(), value.getLoc());
    mapping.map(value, GraphBuilder(builder, value.getLoc())
                           .transpose(argument, mlir::invertPermutationVector(order)));
  }

  OpBuilder outside_;
  SmallVector<std::pair<Operation *, Operation *>> weights_;
};

} // namespace

Extent newCounter(Operation *op) {
  SmallVector<Extent> symbols = symbolsIn(op->getParentOfType<mlir::ModuleOp>());
  int64_t number = symbols.empty() ? 0 : symbols.back().symbol()->number + 1;
  return Extent::of(op->getContext(), {.number = number, .name = "tile", .typical = 0});
}

void tileAndFuseInLoop(ArrayRef<Operation *> group, ArrayRef<LiveOut> liveOuts, Extent counter,
                       Extent trips) {
  Operation *next = group.back()->getNextNode();
  Location location = group.front()->getLoc();
  LoopBody body(next);
  auto copies = llvm::map_to_vector(group, [&](Operation *op) { return body.copy(op); });
  auto copiedOuts = llvm::map_to_vector(liveOuts, [&](const LiveOut &liveOut) {
    return LiveOut{body.mapping.lookup(liveOut.result), liveOut.slices};
  });
  std::optional<SmallVector<Value>> pieces = buildTile(body.builder, copies, copiedOuts, 0);
  if (!pieces)
    return body.discard();

  SmallVector<SmallVector<int64_t>> orders;
  SmallVector<Type> wholes;
  for (auto [liveOut, piece] : llvm::zip(liveOuts, *pieces)) {
    const auto &order = orders.emplace_back(orderInCalls(piece, liveOut.slices.front().axis));
    piece = GraphBuilder(body.builder, location).transpose(piece, order);
    wholes.push_back(withShape(piece, mlir::applyPermutation(shapeOf(liveOut.result), order)));
  }
  mlir::func::ReturnOp::create(body.builder, location, *pieces);
  body.function.setType(body.builder.getFunctionType(ValueRange(body.inputs).getTypes(),
                                                     ValueRange(*pieces).getTypes()));

  OpBuilder builder(next);
  auto loop = LoopOp::create(builder, location, wholes, Value(),
                             ExtentAttr::get(builder.getContext(), trips), counter, ValueRange(),
                             body.inputs, body.function.getName());
  for (auto [liveOut, whole, order] : llvm::zip(liveOuts, loop.getResults(), orders))
    Value(liveOut.result)
        .replaceAllUsesWith(
            GraphBuilder(builder, location).transpose(whole, mlir::invertPermutationVector(order)));
  eraseGroup(group, next);
  body.takeOverWeights();
  eliminateDeadCode(body.function);
}

} // namespace tenon
