// Horizontal fusion: A B1, A B2, ... become slices of A [B1 B2 ...]. The fused matmul has a single
// epilogue. For floats, each one's must come to `sum * scale + shift`, with constants for each
// column. For bytes, whose epilogues may round, they must be alike (JoinEpilogues.h).
#include "ir/Choices.h"
#include "ir/ControlFlow.h"
#include "ir/Exactness.h"
#include "ir/Quantization.h"
#include "ir/support/Invariant.h"
#include "passes/GraphChoice.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"
#include "passes/fusion/JoinEpilogues.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir::arith;

namespace tenon {
namespace {

/// One number for each column.
using Columns = std::vector<float>;

/// A matmul, with its epilogue as a scale and a shift.
struct AffineMatmul {
  MatmulOp matmul;
  Columns scales, shifts;
};

/// The values of a scalar of the epilogue, if it is the same finite constant in every row.
std::optional<Columns> constantsOf(MatmulOp matmul, Value scalar) {
  Columns columns;
  auto argument = dyn_cast<mlir::BlockArgument>(scalar);
  if (mlir::FloatAttr number; mlir::matchPattern(scalar, mlir::m_Constant(&number))) {
    columns.assign(shapeOf(matmul)[1].fixed(), static_cast<float>(number.getValueAsDouble()));
  } else if (argument && argument.getArgNumber() > 0) {
    auto view = viewConstant(matmul.getExtras()[argument.getArgNumber() - 1]);
    if (view && view->layout.isUniformAlong(0))
      for (int64_t offset : view->offsetsAlong(1))
        columns.push_back(view->at<float>(view->layout.offset.fixed() + offset));
  }
  if (columns.empty() || !llvm::all_of(columns, [](float each) { return std::isfinite(each); }))
    return std::nullopt;
  return columns;
}

/// A scalar of the epilogue as `sum * scale + shift`, if it is a short chain of such ops.
std::optional<AffineMatmul> affineForm(MatmulOp matmul, Value scalar, int opsLeft = 4) {
  int64_t width = shapeOf(matmul)[1].fixed();
  if (!scalar || scalar == matmul.getEpilogue().getArgument(0))
    return AffineMatmul{matmul, Columns(width, 1), Columns(width, 0)};
  Operation *last = scalar.getDefiningOp();
  if (!llvm::isa_and_nonnull<AddFOp, MulFOp>(last) || !scalar.getType().isF32() || opsLeft == 0)
    return std::nullopt;
  for (unsigned side : {0, 1}) {
    // An exact result must round as written, so its chain is at most a scale and then a shift.
    Operation *before = last->getOperand(1 - side).getDefiningOp();
    if (isExact(matmul) && before && !(isa<MulFOp>(before) && isa<AddFOp>(last)))
      continue;
    std::optional<Columns> constants = constantsOf(matmul, last->getOperand(side));
    auto member =
        constants ? affineForm(matmul, last->getOperand(1 - side), opsLeft - 1) : std::nullopt;
    if (!member)
      continue;
    for (auto [scale, shift, constant] : llvm::zip(member->scales, member->shifts, *constants)) {
      scale *= isa<MulFOp>(last) ? constant : 1;
      shift = isa<MulFOp>(last) ? shift * constant : shift + constant;
      if (!std::isnormal(scale) || !std::isfinite(shift))
        return std::nullopt;
    }
    return member;
  }
  return std::nullopt;
}

/// True if `value` is written straight into an output or a concat, which a slice cannot be.
bool isWrittenInPlace(Value value) {
  return llvm::any_of(value.getUsers(), [](Operation *user) {
    return isView(user) ? isWrittenInPlace(user->getResult(0))
                        : isa<ConcatOp, mlir::func::ReturnOp>(user);
  });
}

bool canBeSliced(MatmulOp matmul) {
  // Whole cache lines keep each slice of the result aligned. A shared weight would be stored twice.
  constexpr int64_t floatsPerLine = 16;
  return rankOf(matmul) == 2 && isFixed(shapeOf(matmul.getRhs())) &&
         shapeOf(matmul)[1] % floatsPerLine == 0 && viewConstant(matmul.getRhs()) &&
         !sparsityOf(matmul) && isOnlyUsedBy(matmul.getRhs(), matmul) && !isWrittenInPlace(matmul);
}

std::optional<AffineMatmul> candidateOf(MatmulOp matmul) {
  if (!canBeSliced(matmul) || !constantWeight(matmul))
    return std::nullopt;
  Region &epilogue = matmul.getEpilogue();
  return affineForm(matmul,
                    epilogue.empty() ? Value() : epilogue.front().getTerminator()->getOperand(0));
}

/// The weights side by side.
Value concatWeights(const GraphBuilder &graph, ArrayRef<Operation *> members) {
  auto weights = llvm::map_to_vector(members, [](Operation *it) { return it->getOperand(1); });
  int64_t rows = shapeOf(weights[0])[0].fixed(), width = 0, first = 0;
  for (Value weight : weights)
    width += shapeOf(weight)[1].fixed();
  int64_t size = bytesOf(elementOf(weights[0]));
  std::vector<char> joined(rows * width * size), bytes;
  for (Value weight : weights) {
    int64_t count = shapeOf(weight)[1].fixed();
    bytes.resize(rows * count * size);
    unwrap(viewConstant(weight)).copyTo(bytes.data());
    for (int64_t k = 0; k < rows; ++k)
      std::copy_n(&bytes[k * count * size], count * size, &joined[(k * width + first) * size]);
    first += count;
  }
  Value result = createConstant(graph.builder, graph.location, withShape(weights[0], {rows, width}),
                                std::move(joined));
  auto narrow = llvm::map_to_vector(
      weights, [](Value it) { return rootOf(it).getDefiningOp()->getAttr(widenedFromAttr); });
  if (narrow[0] && llvm::all_equal(narrow))
    result.getDefiningOp()->setAttr(widenedFromAttr, narrow[0]);
  return result;
}

void replaceWithSlices(const GraphBuilder &graph, ArrayRef<Operation *> members, Value fused) {
  Extent start = 0;
  for (Operation *member : members) {
    Extent count = shapeOf(member->getResult(0))[1];
    member->getResult(0).replaceAllUsesWith(graph.sliceAlong(fused, 1, start, count));
    start += count;
  }
  for (Operation *member : members)
    eraseWithOperands(member);
}

void fuse(llvm::MutableArrayRef<AffineMatmul> members) {
  SmallVector<Operation *> ops;
  Columns scales, shifts;
  for (const AffineMatmul &member : members) {
    ops.push_back(member.matmul);
    llvm::append_range(scales, member.scales);
    llvm::append_range(shifts, member.shifts);
  }
  MatmulOp first = members[0].matmul;
  OpBuilder builder(first);
  GraphBuilder graph(builder, locationOf(ops));
  Shape shape{shapeOf(first)[0], std::ssize(scales)};
  auto extraOf = [&](const Columns &columns) {
    return graph.broadcast(
        createConstant(builder, graph.location, withShape(first, {1, shape[1]}), columns), shape);
  };
  Value weight = concatWeights(graph, ops);
  SmallVector<Value> extras{extraOf(scales), extraOf(shifts)};
  auto fused = graph.matmul(first.getLhs(), weight).getDefiningOp<MatmulOp>();
  if (isExact(first))
    markExact(fused);
  auto epilogue = graph.map(shape, {fused, extras[0], extras[1]}, {}, [](const Body &body) {
    return body.inputs[0] * body.inputs[1] + body.inputs[2];
  });
  fused.getExtrasMutable().append(
      moveBodyTo(fused.getEpilogue(), epilogue.getDefiningOp<MapOp>(), fused));
  epilogue.getDefiningOp()->erase();
  replaceWithSlices(graph, ops, fused);
}

/// Moves above `first` the views, constants and few maps that `value` comes from. Returns false if
/// it comes from anything else that is not there yet.
bool hoistAbove(Operation *first, Value value, int maps = 4) {
  Operation *op = value.getDefiningOp();
  if (!op || op->isBeforeInBlock(first))
    return true;
  if (!isView(op) && !isa<ConstantOp>(op) && !(isElementwise(op) && maps-- > 0))
    return false;
  if (!llvm::all_of(op->getOperands(), [&](Value it) { return hoistAbove(first, it, maps); }))
    return false;
  op->moveBefore(first);
  return true;
}

/// The extras of a dynamically quantised layer are computed as the model runs.
void fuseProductsOfBytes(ArrayRef<MatmulOp> members) {
  MatmulOp first = members[0];
  for (MatmulOp member : members)
    if (!llvm::all_of(member.getExtras(), [&](Value it) { return hoistAbove(first, it); }))
      return;
  SmallVector<Operation *> ops(members);
  OpBuilder builder(first);
  GraphBuilder graph(builder, locationOf(ops));
  auto fused = graph.matmul(first.getLhs(), concatWeights(graph, ops)).getDefiningOp<MatmulOp>();
  fused.setUnsignedInput(first.getUnsignedInput());
  builder.setInsertionPoint(fused);
  if (!joinEpilogues(graph, members, fused))
    return eraseWithOperands(fused);
  builder.setInsertionPointAfter(fused);
  replaceWithSlices(graph, ops, fused);
}

} // namespace

void fuseMatmulsHorizontally(FuncOp function, const GraphChooser &chooser, ShouldStop shouldStop) {
  // Each may have views of its own on A, so A is identified by its root and its layout.
  // Fusion moves ops up, and none may pass an op that gives a symbol its value.
  llvm::MapVector<std::tuple<Value, mlir::Attribute, int64_t>, SmallVector<MatmulOp>> siblings;
  int64_t stage = 0;
  for (Operation &op : function.front()) {
    stage += isa<SizeOp>(op) || isCall(&op);
    auto matmul = dyn_cast<MatmulOp>(op);
    if (auto layout = matmul ? layoutFromPlainRoot(matmul.getLhs()) : std::nullopt)
      siblings[{rootOf(matmul.getLhs()), toAttribute(function.getContext(), *layout), stage}]
          .push_back(matmul);
  }
  for (auto &matmuls : llvm::make_second_range(siblings)) {
    if (shouldStop())
      return;
    if (matmuls.size() < 2 ||
        !chooser.wants("merge_matmuls", SmallVector<Operation *>(matmuls.begin(), matmuls.end()),
                       true))
      continue;
    // Only weights that are stored alike, so that none has to be widened; and exact sums apart, so
    // that the others keep their choice of algorithms.
    std::map<std::tuple<Storage, int64_t, bool>, SmallVector<AffineMatmul>> groups;
    llvm::MapVector<std::pair<Type, unsigned>, SmallVector<MatmulOp>> groupsOfBytes;
    for (MatmulOp matmul : matmuls) {
      if (elementOf(matmul.getLhs()).isInteger(8) && canBeSliced(matmul)) {
        groupsOfBytes[{elementOf(matmul), matmul.getUnsignedInput()}].push_back(matmul);
      } else if (std::optional<AffineMatmul> member = candidateOf(matmul)) {
        Narrowing narrowing = narrowingOf(matmul.getRhs());
        groups[{narrowing.storage, narrowing.bias, isExact(matmul)}].push_back(*member);
      }
    }
    for (auto &members : llvm::make_second_range(groups))
      if (members.size() > 1)
        fuse(members);
    for (auto &members : llvm::make_second_range(groupsOfBytes))
      if (members.size() > 1)
        fuseProductsOfBytes(members);
  }
}

} // namespace tenon
