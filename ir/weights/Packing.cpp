#include "ir/weights/Packing.h"

#include "ir/support/Invariant.h"

#include <bit>

namespace tenon {
namespace {

/// Smaller weights gain nothing from narrow storage, and would pay for the conversion.
constexpr int64_t smallestNarrowed = 4096;

bool fitsFloat16(float value) {
  float magnitude = std::fabs(value);
  if (magnitude >= 0x1p-14F)
    return magnitude <= 65504 && (std::bit_cast<uint32_t>(value) & 0x1fff) == 0;
  // A subnormal float16 is a whole multiple of 2^-24.
  float multiple = magnitude * 0x1p24F;
  return multiple == std::floor(multiple);
}

bool fitsBFloat16(float value) { return (std::bit_cast<uint32_t>(value) & 0xffff) == 0; }

} // namespace

Narrowing narrowingOf(Value weight) {
  Value root = rootOf(weight);
  std::optional<ConstantView> view = viewConstant(root);
  if (!view || !elementOf(root).isF32() || view->layout.footprint() < smallestNarrowed)
    return {};
  bool allInt8 = true, allFloat16 = true, allBFloat16 = true;
  float lowest = 0, highest = 0;
  for (int64_t i = 0, count = view->layout.footprint().fixed(); i < count; ++i) {
    auto value = view->at<float>(i);
    lowest = std::min(lowest, value);
    highest = std::max(highest, value);
    allInt8 = allInt8 && value == std::floor(value) && highest - lowest <= 255;
    allFloat16 = allFloat16 && fitsFloat16(value);
    allBFloat16 = allBFloat16 && fitsBFloat16(value);
    if (!allFloat16 && !allBFloat16)
      return {};
  }
  if (allInt8)
    return {Storage::Int8,
            lowest >= -128 && highest <= 127 ? 0 : static_cast<int64_t>(lowest) + 128};
  return {allBFloat16 ? Storage::BFloat16 : Storage::Float16};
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
