#include "passes/Passes.h"
#include "passes/Rewriting.h"
#include "passes/compute/Matchers.h"

namespace arith = mlir::arith;

namespace tenon {
namespace {

/// One side of a product: the number of its input, and how that is widened, if it is.
struct Operand {
  unsigned input;
  bool isByte, isUnsigned;

  static std::optional<Operand> of(Value value) {
    Operation *cast = value.getDefiningOp();
    bool widens = llvm::isa_and_nonnull<arith::ExtSIOp, arith::ExtUIOp>(cast) &&
                  value.getType().isInteger(32);
    auto element = dyn_cast<mlir::BlockArgument>(widens ? cast->getOperand(0) : value);
    if (!element || widens != element.getType().isInteger(8))
      return std::nullopt;
    return Operand{element.getArgNumber(), widens, widens && isa<arith::ExtUIOp>(cast)};
  }
};

Value matchProduct(const GraphBuilder &graph, const Computation &computation, Product product) {
  if (Value matmul = matchMatmul(graph, computation, product))
    return matmul;
  if (Value conv = matchConv(graph, computation, product); conv || product.isInputUnsigned)
    return conv;
  std::swap(product.input, product.weight);
  return matchConv(graph, computation, product);
}

Value match(const GraphBuilder &graph, ComputeOp op) {
  Computation computation = Computation::of(op);
  if (computation.reduction().empty())
    return asMaps(graph, op);
  if (!isPointwise(op))
    return nullptr;
  if (std::optional<Product> product = Product::of(op))
    return matchProduct(graph, computation, *product);
  if (!isa<mlir::BlockArgument>(termOf(op)))
    return nullptr;
  Value pool = matchPool(graph, computation);
  return pool ? pool : matchReduce(graph, computation);
}

} // namespace

std::optional<Product> Product::of(ComputeOp op) {
  Operation *term = termOf(op).getDefiningOp();
  if (op.getCombiner() != Combiner::Sum ||
      !llvm::isa_and_nonnull<arith::MulFOp, arith::MulIOp>(term))
    return std::nullopt;
  std::optional<Operand> a = Operand::of(term->getOperand(0)), b = Operand::of(term->getOperand(1));
  if (!a || !b || a->isByte != b->isByte || (a->isUnsigned && b->isUnsigned))
    return std::nullopt;
  if (b->isUnsigned)
    std::swap(a, b);
  Computation computation = Computation::of(op);
  return Product{computation.accesses[a->input], computation.accesses[b->input], a->isUnsigned};
}

Value matchMatmul(const GraphBuilder &graph, const Computation &computation,
                  const Product &product) {
  ArrayRef<Extent> extents = computation.extents;
  const Access *a = &product.input, *b = &product.weight;
  if (!isViewable(*a, extents) || !isViewable(*b, extents))
    return nullptr;
  // The result's rows then lie in the order of its memory.
  if (computation.rank > 0 && a->uses(computation.rank - 1) && !product.isInputUnsigned)
    std::swap(a, b);

  Integers batch, rows, columns;
  for (int64_t axis = 0; axis < computation.axisCount(); ++axis) {
    bool isShared = a->uses(axis) && b->uses(axis), isUsed = a->uses(axis) || b->uses(axis);
    if (extents[axis] != 1 && !(computation.isReduction(axis) ? isShared : isUsed))
      return nullptr;
    if (isUsed && !computation.isReduction(axis))
      (isShared ? batch : a->uses(axis) ? rows : columns).push_back(axis);
  }
  // Dot products, and a batch of products by vectors, would leave a register tile empty.
  if (rows.empty() + columns.empty() + !batch.empty() > 1)
    return nullptr;

  Integers inner = llvm::filter_to_vector<5>(
      axesOf(*a), [&](int64_t axis) { return computation.isReduction(axis); });
  auto matrices = [&](const Access &access, ArrayRef<int64_t> down, ArrayRef<int64_t> across) {
    auto axes = llvm::to_vector_of<int64_t>(llvm::concat<const int64_t>(batch, down, across));
    Shape shape = extentsAlong(extents, batch);
    shape.append(
        {productOf(extentsAlong(extents, down)), productOf(extentsAlong(extents, across))});
    return graph.reshape(viewOf(graph, access, extents, axes), shape);
  };
  Value lhs = matrices(*a, rows, inner), result = graph.matmul(lhs, matrices(*b, inner, columns));
  result.getDefiningOp<MatmulOp>().setUnsignedInput(product.isInputUnsigned);
  auto axes = llvm::to_vector(llvm::concat<int64_t>(batch, rows, columns));
  return inAxisOrder(graph, result, axes, computation.shape());
}

Value matchReduce(const GraphBuilder &graph, const Computation &computation) {
  const Access &access = computation.accesses.front();
  auto isRead = [&](int64_t axis) { return computation.extents[axis] == 1 || access.uses(axis); };
  if (!isViewable(access, computation.extents) ||
      !llvm::all_of(llvm::seq(computation.axisCount()), isRead))
    return nullptr;

  // Reduction axes that are neighbours in memory become one.
  Integers axes = axesOf(access), kept, reduced;
  Shape merged;
  for (int64_t axis : axes) {
    bool isReduction = computation.isReduction(axis);
    if (!isReduction)
      kept.push_back(axis);
    if (isReduction && llvm::is_contained(reduced, std::ssize(merged) - 1)) {
      merged.back() *= computation.extents[axis];
      continue;
    }
    if (isReduction)
      reduced.push_back(std::ssize(merged));
    merged.push_back(computation.extents[axis]);
  }
  Value result = graph.reshape(viewOf(graph, access, computation.extents, axes), merged);
  for (int64_t dimension : reduced)
    result = graph.reduce(computation.combiner, result, dimension);
  return inAxisOrder(graph, result, kept, computation.shape());
}

void matchComputes(FuncOp function) {
  OpBuilder builder(function.getContext());
  for (ComputeOp op : opsOf<ComputeOp>(function))
    if (op.getEpilogue().empty())
      if (Value matched = match(GraphBuilder::before(builder, op), op))
        replace(op, matched);
}

} // namespace tenon
