// The parts' epilogues may differ, so only those that come to `sum * scale + shift`, with constants
// for each column, are merged.
#include "ir/weights/Packing.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir::arith;

namespace tenon {
namespace {

/// One number for each column.
using Columns = std::vector<float>;

struct Part {
  MatmulOp matmul;
  Columns scales, shifts;
};

/// The values of a scalar of the epilogue, if it is the same finite constant in every row.
std::optional<Columns> constantsOf(MatmulOp matmul, Value scalar) {
  Columns columns;
  auto argument = dyn_cast<mlir::BlockArgument>(scalar);
  if (mlir::FloatAttr number; mlir::matchPattern(scalar, mlir::m_Constant(&number))) {
    columns.assign(shapeOf(matmul)[1], static_cast<float>(number.getValueAsDouble()));
  } else if (argument && argument.getArgNumber() > 0) {
    auto view = viewConstant(matmul.getExtras()[argument.getArgNumber() - 1]);
    if (view && view->layout.isUniformAlong(0))
      for (int64_t offset : view->offsetsAlong(1))
        columns.push_back(view->at<float>(view->layout.offset + offset));
  }
  if (columns.empty() || !llvm::all_of(columns, [](float each) { return std::isfinite(each); }))
    return std::nullopt;
  return columns;
}

/// A scalar of the epilogue as `sum * scale + shift`, if it is a short chain of such steps.
std::optional<Part> affineForm(MatmulOp matmul, Value scalar, int stepsLeft = 4) {
  Extent width = shapeOf(matmul)[1];
  if (!scalar || scalar == matmul.getEpilogue().getArgument(0))
    return Part{matmul, Columns(width, 1), Columns(width, 0)};
  Operation *step = scalar.getDefiningOp();
  if (!llvm::isa_and_nonnull<AddFOp, MulFOp>(step) || !scalar.getType().isF32() || stepsLeft == 0)
    return std::nullopt;
  for (unsigned side : {0, 1}) {
    std::optional<Columns> constants = constantsOf(matmul, step->getOperand(side));
    auto part =
        constants ? affineForm(matmul, step->getOperand(1 - side), stepsLeft - 1) : std::nullopt;
    if (!part)
      continue;
    for (auto [scale, shift, constant] : llvm::zip(part->scales, part->shifts, *constants)) {
      scale *= isa<MulFOp>(step) ? constant : 1;
      shift = isa<MulFOp>(step) ? shift * constant : shift + constant;
      if (!std::isnormal(scale) || !std::isfinite(shift))
        return std::nullopt;
    }
    return part;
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

std::optional<Part> partOf(MatmulOp matmul) {
  // Whole lines keep every part's vectors aligned. A shared weight would be stored twice.
  constexpr Extent line = 16;
  if (rankOf(matmul) != 2 || shapeOf(matmul)[1] % line != 0 || !constantWeight(matmul) ||
      sparsityOf(matmul) || !isOnlyUsedBy(matmul.getRhs(), matmul) || isWrittenInPlace(matmul))
    return std::nullopt;
  Region &epilogue = matmul.getEpilogue();
  return affineForm(matmul,
                    epilogue.empty() ? Value() : epilogue.front().getTerminator()->getOperand(0));
}

/// The weights side by side.
Value joinWeights(const GraphBuilder &graph, llvm::MutableArrayRef<Part> parts, Extent width) {
  Extent depth = shapeOf(parts[0].matmul.getRhs())[0], first = 0;
  std::vector<float> joined(depth * width), weight;
  for (Part &part : parts) {
    Extent count = std::ssize(part.scales);
    weight.resize(depth * count);
    viewConstant(part.matmul.getRhs())->copyTo(reinterpret_cast<char *>(weight.data()));
    for (int64_t k = 0; k < depth; ++k)
      std::copy_n(&weight[k * count], count, &joined[k * width + first]);
    first += count;
  }
  return createConstant(graph.builder, graph.location, withShape(parts[0].matmul, {depth, width}),
                        std::move(joined));
}

void merge(llvm::MutableArrayRef<Part> parts) {
  SmallVector<Operation *> ops;
  Columns scales, shifts;
  for (const Part &part : parts) {
    ops.push_back(part.matmul);
    llvm::append_range(scales, part.scales);
    llvm::append_range(shifts, part.shifts);
  }
  MatmulOp first = parts[0].matmul;
  OpBuilder builder(first);
  GraphBuilder graph(builder, locationOf(ops));
  Shape shape{shapeOf(first)[0], std::ssize(scales)};
  auto extraOf = [&](const Columns &columns) {
    return graph.broadcast(
        createConstant(builder, graph.location, withShape(first, {1, shape[1]}), columns), shape);
  };
  Value weight = joinWeights(graph, parts, shape[1]);
  SmallVector<Value> extras{extraOf(scales), extraOf(shifts)};
  auto merged = graph.matmul(first.getLhs(), weight).getDefiningOp<MatmulOp>();
  auto finish = graph.map(shape, {merged, extras[0], extras[1]}, {}, [](const Body &body) {
    return body.inputs[0] * body.inputs[1] + body.inputs[2];
  });
  merged.getExtrasMutable().append(
      moveBodyTo(merged.getEpilogue(), finish.getDefiningOp<MapOp>(), merged));
  finish.getDefiningOp()->erase();

  Extent start = 0;
  for (Part &part : parts) {
    part.matmul.replaceAllUsesWith(graph.sliceAlong(merged, 1, start, std::ssize(part.scales)));
    start += std::ssize(part.scales);
  }
  for (Operation *op : ops)
    eraseWithOperands(op);
}

} // namespace

void mergeProducts(FuncOp function, ShouldStop shouldStop) {
  // Each may have its own views of the left operand.
  llvm::MapVector<std::pair<Value, mlir::Attribute>, SmallVector<MatmulOp>> siblings;
  for (MatmulOp matmul : opsOf<MatmulOp>(function)) {
    Value root = rootOf(matmul.getLhs());
    if (auto layout = layoutFromRoot(matmul.getLhs(), Layout::plain(shapeOf(root))))
      siblings[{root, mlir::StringAttr::get(function.getContext(), layout->str())}].push_back(
          matmul);
  }
  for (auto &matmuls : llvm::make_second_range(siblings)) {
    if (shouldStop())
      return;
    if (matmuls.size() < 2)
      continue;
    // Only weights that are stored alike, so that none has to be widened.
    std::map<std::pair<Storage, int64_t>, SmallVector<Part>> groups;
    for (MatmulOp matmul : matmuls) {
      if (std::optional<Part> part = partOf(matmul)) {
        Narrowing narrowing = narrowingOf(matmul.getRhs());
        groups[{narrowing.storage, narrowing.bias}].push_back(*part);
      }
    }
    for (auto &parts : llvm::make_second_range(groups))
      if (parts.size() > 1)
        merge(parts);
  }
}

} // namespace tenon
