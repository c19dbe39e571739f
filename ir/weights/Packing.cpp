#include "ir/weights/Packing.h"

#include "ir/Quantization.h"
#include "ir/support/Invariant.h"

namespace tenon {
namespace {

/// Smaller weights gain nothing from narrow storage, and would pay for the conversion.
constexpr int64_t smallestNarrowed = 4096;

/// Differences of two bytes fit in one if they span no more than it does, and always in bfloat16.
Narrowing narrowingOfBytes(const ConstantView &weight) {
  float lowest = 0, highest = 0;
  for (int64_t i = 0, count = weight.layout.footprint().fixed(); i < count; ++i) {
    lowest = std::min(lowest, weight.at<float>(i));
    highest = std::max(highest, weight.at<float>(i));
  }
  if (highest - lowest > UINT8_MAX)
    return {Storage::BFloat16};
  bool isSigned = lowest >= INT8_MIN && highest <= INT8_MAX;
  return {Storage::Int8, isSigned ? 0 : static_cast<int64_t>(lowest) - INT8_MIN};
}

} // namespace

Narrowing narrowingOf(Value weight) {
  auto constant = rootOf(weight).getDefiningOp<ConstantOp>();
  auto narrow = constant ? constant->getAttrOfType<mlir::TypeAttr>(widenedFromAttr) : nullptr;
  if (!narrow || countOf(shapeOf(constant)) < smallestNarrowed)
    return {};
  if (isHalfFloat(narrow.getValue()))
    return {narrow.getValue().isF16() ? Storage::Float16 : Storage::BFloat16};
  return narrowingOfBytes(unwrap(viewConstant(constant)));
}

Type storedType(OpBuilder &builder, Storage storage) {
  if (storage == Storage::Float32)
    return builder.getF32Type();
  return builder.getIntegerType(storage == Storage::Int8 ? 8 : 16);
}

Layout weightMatrix(Operation *kernel, const Layout &weight) {
  Shape shape = weight.shape();
  if (!isa<ConvOp>(kernel))
    return unwrap(weight.reshaped(
        {productOf(ArrayRef(shape).drop_back(2)), shape[shape.size() - 2], shape.back()}));
  auto order = llvm::to_vector(llvm::seq<int64_t>(2, std::ssize(shape)));
  order.append({1, 0});
  return unwrap(
      weight.transposed(order).reshaped({1, productOf(ArrayRef(shape).drop_front()), shape[0]}));
}

std::optional<ConstantView> constantWeight(Operation *kernel) {
  return multipliesBytes(kernel) ? std::nullopt : packableWeight(kernel);
}

bool multipliesBytes(Operation *kernel) {
  return isa<MatmulOp, ConvOp>(kernel) && elementOf(kernel->getOperand(0)).isInteger(8);
}

bool hasUnsignedInput(Operation *kernel) {
  if (auto matmul = dyn_cast<MatmulOp>(kernel))
    return matmul.getUnsignedInput();
  return cast<ConvOp>(kernel).getUnsignedInput();
}

std::optional<ConstantView> packableWeight(Operation *kernel) {
  if (!isa<MatmulOp, ConvOp>(kernel) ||
      !(multipliesBytes(kernel) || elementOf(kernel->getOperand(1)).isF32()))
    return std::nullopt;
  std::optional<ConstantView> view = viewConstant(kernel->getOperand(1));
  if (!view || !view->layout.isFixed())
    return std::nullopt;
  view->layout = weightMatrix(kernel, view->layout);
  if (llvm::any_of(view->layout.dimensions[0], [](Factor factor) { return factor.stride == 0; }))
    return std::nullopt;
  return view;
}

} // namespace tenon
