// Language models are mostly trained in half floats, and exported in float32. A step that streams
// its weights from memory takes half the time if they are stored as they were trained.
#include "ir/Quantization.h"
#include "ir/State.h"
#include "ir/builders/Conversions.h"
#include "ir/support/Invariant.h"
#include "ir/weights/ExactHalves.h"
#include "ir/weights/Packing.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"

namespace tenon {
namespace {

bool allAre(ConstantOp weight, std::optional<uint16_t> (*narrow)(float)) {
  ConstantView elements = unwrap(viewConstant(weight));
  return llvm::all_of(llvm::seq(elements.layout.footprint().fixed()),
                      [&](int64_t i) { return narrow(elements.at<float>(i)).has_value(); });
}

/// The half float that holds every element of `weight`, or null.
Type exactHalfOf(ConstantOp weight) {
  mlir::Builder builder(weight);
  if (allAre(weight, asBFloat16))
    return builder.getBF16Type();
  return allAre(weight, asFloat16) ? builder.getF16Type() : Type();
}

/// Has `gather` read its `table`, a constant, as bits of `half`. A matmul with the same weight can
/// then still share it.
void narrowTable(MapOp gather, mlir::OpOperand &table, Type half) {
  Value wide = table.get();
  ConstantView elements = unwrap(viewConstant(wide));
  auto *narrow = half.isBF16() ? asBFloat16 : asFloat16;
  std::vector<uint16_t> bits(countOf(shapeOf(wide)));
  for (auto [i, it] : llvm::enumerate(bits))
    it = unwrap(narrow(elements.at<float>(static_cast<int64_t>(i))));
  OpBuilder builder(gather);
  Type i16 = builder.getI16Type();
  table.set(createConstant(builder, wide.getLoc(), tensorOf(shapeOf(wide), i16), std::move(bits)));
  Value argument = gather.getBody().getArgument(table.getOperandNumber());
  argument.setType(table.get().getType());
  for (Operation *read : llvm::to_vector(argument.getUsers())) {
    builder.setInsertionPointAfter(read);
    Value stored =
        ReadOp::create(builder, read->getLoc(), i16, argument, cast<ReadOp>(read).getIndices());
    read->getResult(0).replaceAllUsesWith(widenHalf({builder, read->getLoc(), stored}, half));
    read->erase();
  }
}

/// Narrows the tables that may be tied to the weight of `head`.
void narrowEmbeddings(ArrayRef<MapOp> maps, MatmulOp head) {
  Shape transposed(llvm::reverse(shapeOf(head.getRhs())));
  for (MapOp map : maps)
    for (mlir::OpOperand &table : map.getTablesMutable())
      if (auto constant = table.get().getDefiningOp<ConstantOp>();
          constant && shapeOf(constant) == ArrayRef(transposed) && elementOf(constant).isF32() &&
          !unwrap(viewConstant(constant)).layout.isUniformAlong(0))
        if (Type half = exactHalfOf(constant))
          narrowTable(map, table, half);
}

} // namespace

void narrowWeights(FuncOp function, ShouldStop shouldStop) {
  // A model with a state runs in steps, which are usually of one row.
  if (!hasState(function))
    return;
  SmallVector<MapOp> maps = opsOf<MapOp>(function);
  for (MatmulOp matmul : opsOf<MatmulOp>(function)) {
    auto weight = rootOf(matmul.getRhs()).getDefiningOp<ConstantOp>();
    if (!constantWeight(matmul) || weight->hasAttr(widenedFromAttr) || sparsityOf(matmul) ||
        shouldStop())
      continue;
    if (Type half = exactHalfOf(weight)) {
      weight->setAttr(widenedFromAttr, mlir::TypeAttr::get(half));
      narrowEmbeddings(maps, matmul);
    }
  }
  eliminateDeadCode(function);
}

} // namespace tenon
