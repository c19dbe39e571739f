// Language models are mostly trained in half floats, and exported in float32. A step that streams
// its weights from memory takes half the time if they are stored as they were trained.
#include "ir/Quantization.h"
#include "ir/State.h"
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

} // namespace

void narrowWeights(FuncOp function, ShouldStop shouldStop) {
  // A model with a state runs in steps, which are usually of one row.
  if (!hasState(function))
    return;
  mlir::Builder builder(function);
  for (MatmulOp matmul : opsOf<MatmulOp>(function)) {
    auto weight = rootOf(matmul.getRhs()).getDefiningOp<ConstantOp>();
    if (!constantWeight(matmul) || weight->hasAttr(widenedFromAttr) || sparsityOf(matmul) ||
        shouldStop())
      continue;
    if (allAre(weight, isBFloat16))
      weight->setAttr(widenedFromAttr, mlir::TypeAttr::get(builder.getBF16Type()));
    else if (allAre(weight, isFloat16))
      weight->setAttr(widenedFromAttr, mlir::TypeAttr::get(builder.getF16Type()));
  }
}

} // namespace tenon
