// Language models are mostly trained in half floats, and exported in float32. A step that streams
// its weights from memory takes half the time if they are stored as they were trained.
#include "ir/Quantization.h"
#include "ir/State.h"
#include "ir/builders/Conversions.h"
#include "ir/support/Invariant.h"
#include "ir/weights/Packing.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"

#include <bit>

namespace tenon {
namespace {

bool isBFloat16(float x) { return (std::bit_cast<uint32_t>(x) & 0xffff) == 0; }

/// It has 11 significant bits, and is a multiple of the least subnormal.
bool isFloat16(float x) {
  float steps = x * 0x1p24F;
  return (std::bit_cast<uint32_t>(x) & 0x1fff) == 0 && std::abs(x) <= 65504 &&
         static_cast<float>(static_cast<int64_t>(steps)) == steps;
}

bool allAre(ConstantOp weight, bool (*test)(float)) {
  ConstantView elements = unwrap(viewConstant(weight));
  return llvm::all_of(llvm::seq(elements.layout.footprint().fixed()),
                      [&](int64_t i) { return test(elements.at<float>(i)); });
}

/// The half float that holds every element of `weight`, or null.
Type exactHalfOf(ConstantOp weight) {
  mlir::Builder builder(weight);
  if (allAre(weight, isBFloat16))
    return builder.getBF16Type();
  return allAre(weight, isFloat16) ? builder.getF16Type() : Type();
}

/// The bits of a float that `half` holds exactly.
uint16_t bitsOf(float x, Type half) {
  auto bits = std::bit_cast<uint32_t>(x);
  if (half.isBF16())
    return bits >> 16;
  // A subnormal counts steps. Any other is scaled to have the exponent field of a float16.
  float size = std::abs(x);
  auto rest = size < 0x1p-14F ? static_cast<uint32_t>(size * 0x1p24F)
                              : std::bit_cast<uint32_t>(size * 0x1p-112F) >> 13;
  return (bits >> 16 & 0x8000) | rest;
}

/// Has `gather` read its `table`, a constant, as bits of `half`. A matmul with the same weight can
/// then still share it.
void narrowTable(MapOp gather, mlir::OpOperand &table, Type half) {
  Value wide = table.get();
  ConstantView elements = unwrap(viewConstant(wide));
  std::vector<uint16_t> bits(countOf(shapeOf(wide)));
  for (auto [i, it] : llvm::enumerate(bits))
    it = bitsOf(elements.at<float>(static_cast<int64_t>(i)), half);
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
