#include "ir/weights/Packing.h"
#include "ir/weights/WeightBounds.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"

namespace tenon {

void boundIntegerWeights(FuncOp function, const Target &target, ShouldStop shouldStop) {
  llvm::DenseMap<std::pair<Value, mlir::OperationName>, WeightBounds> known;
  for (Fusible kernel : opsOf<Fusible>(function)) {
    std::optional<ConstantView> weight = packableWeight(kernel);
    if (!weight || !multipliesBytes(kernel) || isChannelwiseConv(kernel))
      continue;
    // Reading every weight takes time, which only `Dot::Maddubs` and Winograd's algorithm repay.
    if (!costOf(Dot::Maddubs, target, hasUnsignedInput(kernel)) && !isa<ConvOp>(kernel))
      continue;
    if (shouldStop())
      return;
    auto [entry, isNew] = known.try_emplace({kernel->getOperand(1), kernel->getName()});
    if (isNew)
      entry->second = WeightBounds::of(WeightMatrix(*weight));
    setWeightBounds(kernel, entry->second);
  }
}

} // namespace tenon
