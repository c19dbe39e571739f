#include "ir/Compute.h"

#include "ir/extents/Syntax.h"

#define GET_OP_CLASSES
#include "ir/Compute.cpp.inc"

namespace tenon {
namespace {

void eraseDeadOps(Block &body) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(body)))
    if (mlir::isOpTriviallyDead(&op))
      op.erase();
}

/// Erases the arguments of `body`, from number `first` on, that nothing uses, and their `operands`.
template <typename Operands>
void dropUnused(Block &body, size_t first, Operands &operands) {
  for (size_t number = operands.size(); number-- > 0;) {
    if (body.getArgument(first + number).use_empty()) {
      body.eraseArgument(first + number);
      operands.erase(operands.begin() + number);
    }
  }
}

ComputeOp createOp(const GraphBuilder &graph, const Computation &computation, Type element) {
  SmallVector<Value> inputs;
  SmallVector<mlir::Attribute> fills;
  Shape offsets;
  Integers coefficients;
  for (const Access &access : computation.accesses) {
    inputs.push_back(access.tensor);
    fills.push_back(access.fill ? mlir::Attribute(access.fill) : graph.builder.getUnitAttr());
    for (const AffineIndex &index : access.indices) {
      offsets.push_back(index.offset);
      // An axis of extent 1 moves no index, and so need not hide a pattern.
      for (auto [coefficient, extent] : llvm::zip_equal(index.coefficients, computation.extents))
        coefficients.push_back(extent == 1 ? 0 : coefficient);
    }
  }
  return ComputeOp::create(graph.builder, graph.location, tensorOf(computation.shape(), element),
                           computation.combiner, computation.reduction(), inputs, offsets,
                           coefficients, graph.builder.getArrayAttr(fills), computation.tables,
                           ValueRange());
}

} // namespace

AffineIndex AffineIndex::of(int64_t axis, size_t count) {
  AffineIndex index{Integers(count, 0)};
  index.coefficients[axis] = 1;
  return index;
}

Integers AffineIndex::axes() const {
  return llvm::filter_to_vector<5>(llvm::seq<int64_t>(std::ssize(coefficients)),
                                   [&](int64_t axis) { return coefficients[axis] != 0; });
}

Extent AffineIndex::low(ArrayRef<Extent> extents) const {
  Extent sum = offset;
  for (auto [coefficient, extent] : llvm::zip_equal(coefficients, extents))
    sum += (extent - 1) * std::min<int64_t>(coefficient, 0);
  return sum;
}

Extent AffineIndex::high(ArrayRef<Extent> extents) const {
  Extent sum = offset;
  for (auto [coefficient, extent] : llvm::zip_equal(coefficients, extents))
    sum += (extent - 1) * std::max<int64_t>(coefficient, 0);
  return sum;
}

bool Access::uses(int64_t axis) const {
  return llvm::any_of(indices, [&](const AffineIndex &it) { return it.coefficients[axis] != 0; });
}

Integers Access::dimensionsAlong(int64_t axis) const {
  return llvm::filter_to_vector<5>(llvm::seq<int64_t>(std::ssize(indices)),
                                   [&](int64_t d) { return indices[d].coefficients[axis] != 0; });
}

bool Access::staysInside(int64_t dimension, ArrayRef<Extent> extents) const {
  const AffineIndex &index = indices[dimension];
  return !fill || (isSurelyAtMost(0, index.low(extents)) &&
                   isSurelyBelow(index.high(extents), shapeOf(tensor)[dimension]));
}

Computation Computation::of(ComputeOp op) {
  Computation computation{op.getCombiner(), Shape(shapeOf(op)), rankOf(op), {}, op.getTables()};
  llvm::append_range(computation.extents, op.getReduction());
  ArrayRef<Extent> offsets = op.getOffsets();
  ArrayRef<int64_t> coefficients = op.getCoefficients();
  for (auto [input, fill] : llvm::zip_equal(op.getInputs(), op.getFills())) {
    Access access{input, {}, dyn_cast<mlir::TypedAttr>(fill)};
    for (int64_t d = 0; d < rankOf(input); ++d) {
      access.indices.push_back(
          {Integers(coefficients.take_front(computation.axisCount())), offsets.consume_front()});
      coefficients = coefficients.drop_front(computation.axisCount());
    }
    computation.accesses.push_back(std::move(access));
  }
  return computation;
}

Value Computation::build(const GraphBuilder &graph, function_ref<Expr(const Body &)> term) const {
  Region region;
  Block &block = region.emplaceBlock();
  OpBuilder builder(graph.builder.getContext(), graph.builder.getListener());
  builder.setInsertionPointToStart(&block);
  Body body{builder, graph.location, {}, {}};
  for (const Access &access : accesses)
    body.inputs.emplace_back(builder, graph.location,
                             block.addArgument(elementOf(access.tensor), graph.location));
  for (Value table : tables)
    body.tables.push_back(block.addArgument(table.getType(), graph.location));
  Expr yielded = term(body);
  YieldOp::create(builder, graph.location, yielded);

  eraseDeadOps(block);
  Computation used = *this;
  dropUnused(block, accesses.size(), used.tables);
  dropUnused(block, 0, used.accesses);
  ComputeOp op = createOp(graph, used, yielded.type());
  op.getBody().takeBody(region);
  return op;
}

Value termOf(ComputeOp op) { return op.getBody().front().getTerminator()->getOperand(0); }

Shape ownExtentsOf(Operation *kernel) {
  if (auto program = dyn_cast<ProgramOp>(kernel))
    return Shape(program.getGrid());
  if (auto compute = dyn_cast<ComputeOp>(kernel))
    return llvm::to_vector_of<Extent, 5>(
        llvm::concat<const Extent>(compute.getReduction(), compute.getOffsets()));
  return {};
}

void registerCompute(TenonDialect &dialect) {
  dialect.addOperations<
#define GET_OP_LIST
#include "ir/Compute.cpp.inc"
      >();
}

} // namespace tenon
