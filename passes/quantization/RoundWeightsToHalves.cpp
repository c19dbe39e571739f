// The weights stay float32 constants here, as those of a float16 model are after `widen-weights`.
#include "ir/Exactness.h"
#include "ir/Quantization.h"
#include "ir/support/Invariant.h"
#include "ir/weights/Constants.h"
#include "ir/weights/Elements.h"
#include "ir/weights/Packing.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"

#include <bit>

namespace tenon {
namespace {

constexpr float largestHalf = 65504, smallestNormalHalf = 0x1p-14F;

/// A tie goes to the even one.
float nearestHalf(float value) {
  if (std::fabs(value) < smallestNormalHalf)
    return std::nearbyint(value * 0x1p24F) * 0x1p-24F;
  constexpr int droppedBits = 13;
  auto bits = std::bit_cast<uint32_t>(value);
  bits += (1U << (droppedBits - 1)) - 1 + (bits >> droppedBits & 1);
  return std::bit_cast<float>(bits >> droppedBits << droppedBits);
}

/// Leaves a weight alone if one of its elements is out of range.
void roundToHalves(ConstantOp weight) {
  std::vector<float> elements = elementsOf<float>(weight);
  if (!llvm::all_of(elements, [](float it) { return std::fabs(it) <= largestHalf; }))
    return;
  llvm::transform(elements, elements.begin(), nearestHalf);

  OpBuilder builder(weight);
  auto type = cast<mlir::RankedTensorType>(weight.getType());
  auto rounded = createConstant(builder, weight.getLoc(), type, std::move(elements))
                     .getDefiningOp<ConstantOp>();
  rounded.setNameAttr(weight.getNameAttr());
  rounded->setAttr(widenedFromAttr, mlir::TypeAttr::get(builder.getF16Type()));
  weight.replaceAllUsesWith(rounded.getResult());
  eraseWithOperands(weight);
}

} // namespace

void roundWeightsToHalves(FuncOp function, ShouldStop shouldStop) {
  for (Fusible product : opsOf<Fusible>(function)) {
    if (!isa<MatmulOp, ConvOp>(product) || isExact(product) || isChannelwiseConv(product))
      continue;
    auto weight = rootOf(product->getOperand(1)).getDefiningOp<ConstantOp>();
    if (weight && elementOf(weight).isF32() && !weight->hasAttr(widenedFromAttr) && !shouldStop())
      roundToHalves(weight);
  }
}

} // namespace tenon
