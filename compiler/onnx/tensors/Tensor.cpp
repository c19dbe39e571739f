#include "compiler/onnx/tensors/Tensor.h"

#include "compiler/onnx/sizes/Requirements.h"
#include "compiler/onnx/sizes/Tracer.h"
#include "compiler/onnx/tensors/Known.h"
#include "ir/Compute.h"
#include "ir/ControlFlow.h"
#include "ir/Quantization.h"
#include "ir/extents/Formula.h"

namespace tenon::onnx {
namespace {

/// An open extent that `op` itself depends on, or else 0.
Extent openExtentOf(Operation &op) {
  Shape extents;
  for (Value result : op.getResults())
    llvm::append_range(extents, shapeOf(result));
  if (auto slice = dyn_cast<SliceOp>(op))
    llvm::append_range(extents, slice.getStarts());
  extents.append(ownExtentsOf(&op));
  op.walk([&](ExtentOp inner) { extents.push_back(inner.getValue()); });
  const Extent *open = llvm::find_if(extents, std::mem_fn(&Extent::isOpen));
  return open == extents.end() ? 0 : *open;
}

/// `value`, and all that it is computed from, through sizes from data too.
llvm::SetVector<Value> valuesBehind(Value value) {
  llvm::SetVector<Value> seen;
  seen.insert(value);
  auto sizes = llvm::to_vector(value.getParentBlock()->getOps<SizeOp>());
  for (size_t i = 0; i < seen.size(); ++i) {
    Operation *op = seen[i].getDefiningOp();
    if (!op)
      continue;
    seen.insert_range(op->getOperands());
    SmallVector<Extent> symbols;
    openExtentOf(*op).collectSymbols(symbols);
    for (SizeOp size : sizes)
      if (llvm::is_contained(symbols, size.getSymbol()))
        seen.insert(size.getInput());
  }
  return seen;
}

} // namespace

int64_t Tensor::axis(int64_t given) const { return checkAxis(given, rank()); }

Graph::Graph(FuncOp function, Symbols &symbols, ShouldStop shouldStop)
    : function(function), symbols(symbols), builder(OpBuilder::atBlockEnd(&function.front(), this)),
      location(function.getLoc()), budget_{limits::foldingWork, limits::foldingBytes, shouldStop},
      tracer_(std::make_unique<Tracer>(*this)) {}

Graph::~Graph() = default;

void Graph::spend(int64_t nodes) {
  require(nodes <= limits::nodes - nodes_,
          "with functions inlined and loops unrolled, the model passes the limit of {0} nodes",
          limits::nodes);
  nodes_ += nodes;
}

void Graph::spendBytes(int64_t bytes) {
  require(bytes <= budget_.bytes, "its tables take more memory than the limit on constant folding");
  budget_.bytes -= bytes;
}

void Graph::notifyOperationInserted(Operation *op, OpBuilder::InsertPoint) {
  primitives_ += 1 + op->getNumOperands();
  if (!isView(op))
    return;
  int64_t views = 1 + views_.lookup(op->getOperand(0));
  views_[op->getResult(0)] = views;
  mostViews_ = std::max(mostViews_, views);
}

void Graph::finishNode() {
  require(primitives_ <= limits::primitives,
          "with functions inlined and loops unrolled, the model passes the limit of {0} primitive "
          "operations and operands",
          limits::primitives);
  require(mostViews_ <= limits::views,
          "it passes the limit of {0} reshapes, transposes and slices of one another",
          limits::views);
  require(++finished_ % 64 != 0 || !budget_.shouldStop(), "interrupted");
}

bool Graph::isKnown(Value value) {
  Block &body = function.front();
  auto unseen = lastSeen_ ? std::next(lastSeen_->getIterator()) : body.begin();
  for (Operation &op : llvm::make_range(unseen, body.end())) {
    if (llvm::all_of(op.getOperands(),
                     [&](Value it) { return known_.contains(it.getDefiningOp()); }) &&
        (isKernel(&op) || isView(&op) || isa<ConstantOp, ConcatOp, QuantizeOp, DequantizeOp>(op)) &&
        openExtentOf(op) == 0)
      known_.insert(&op);
    lastSeen_ = &op;
  }
  return known_.contains(value.getDefiningOp());
}

void Graph::refuseUnknown(Value value) const {
  const char *role = "a value that decides a rank or an axis";
  llvm::SetVector<Value> sources = valuesBehind(value);
  std::set<StringRef> names;
  for (Value source : sources)
    if (auto input = dyn_cast<mlir::BlockArgument>(source);
        input && input.getArgNumber() < inputAttributes.size())
      names.insert(inputAttributes[input.getArgNumber()].getAs<mlir::StringAttr>(port::name));
  if (names.empty()) {
    for (Value source : sources)
      if (Operation *op = source.getDefiningOp())
        fixedSize(*this, openExtentOf(*op), role);
    refuse("{0} must be known at compile time, but depends on the data", role);
  }
  refuse("{0} must be known at compile time, but it depends on the model's input '{1}'. Fix that "
         "with constants={{'{2}': ...}",
         role, llvm::join(names, "', '"), llvm::join(names, "': ..., '"));
}

ConstantView Graph::evaluate(Value value) {
  if (!isKnown(value))
    refuseUnknown(value);
  Expected<Evaluated> result = evaluator_.evaluate(value);
  if (!result)
    refuse("a constant cannot be computed: {0}", llvm::toString(result.takeError()));
  return result->view;
}

std::string toString(ArrayRef<int64_t> numbers) {
  ArrayRef<int64_t> shown = numbers.take_front(2 * limits::rank);
  return llvm::formatv("[{0}{1}]", llvm::make_range(shown.begin(), shown.end()),
                       shown.size() < numbers.size() ? ", ..." : "");
}

std::string toString(Extent extent) {
  constexpr int64_t deepest = 3;
  return extent.isOpen() && extent.formula()->depth > deepest ? "?" : extent.str();
}

std::string toString(ArrayRef<Extent> shape) {
  if (isFixed(shape))
    return toString(fixed(shape));
  auto parts = llvm::map_range(shape, [](Extent extent) { return toString(extent); });
  return "[" + llvm::join(parts, ", ") + "]";
}

Tensor assumeShape(const Tensor &x, ArrayRef<Extent> shape) {
  if (shape == x.shape())
    return x;
  if (productOf(shape) == 0 || x.count() == 0)
    return fill(*x.graph, x.type, shape, 0);
  // A slice, unlike a reshape, suits every layout.
  return x.with(x.graph->ops().slice(x.value, Shape(x.rank(), 0), Integers(x.rank(), 1), shape));
}

void limitRank(size_t rank) {
  require(rank <= limits::rank, "rank {0} passes the limit of {1}", rank, limits::rank);
}

void checkShape(ArrayRef<Extent> shape) {
  Extent room = limits::elements;
  for (Extent extent : shape) {
    if (extent.isOpen())
      continue;
    if (extent < 0)
      refuse("shape {0} has a negative extent", toString(shape));
    if (extent > room)
      refuse("shape {0} passes the limit of {1} elements", toString(shape), limits::elements);
    room /= maximum(extent, 1);
  }
}

void checkRank(const Tensor &x, int64_t rank, StringRef role) {
  if (x.rank() != rank)
    refuse("{0} must have rank {1}, but has shape {2}", role, rank, toString(x.shape()));
}

void checkSameType(const Tensor &a, const Tensor &b) {
  require(a.type == b.type || (elementOf(a.value).isF32() && elementOf(b.value).isF32()),
          "its operands must have one type, but are {0} and {1}", nameOf(a.type), nameOf(b.type));
}

int64_t checkAxis(int64_t axis, int64_t rank) {
  require(axis >= -rank && axis < rank, "axis {0} is out of range for rank {1}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Integers checkAxes(ArrayRef<int64_t> axes, int64_t rank) {
  Integers checked;
  for (int64_t axis : axes) {
    require(!llvm::is_contained(checked, checkAxis(axis, rank)), "axis {0} is given twice", axis);
    checked.push_back(checkAxis(axis, rank));
  }
  return checked;
}

} // namespace tenon::onnx
