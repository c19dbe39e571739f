#include "ir/BlockQuantization.h"

#include "ir/Quantization.h"

#define GET_OP_CLASSES
#include "ir/BlockQuantization.cpp.inc"

using mlir::LogicalResult;

namespace tenon {
namespace {

bool areMatrices(ValueRange tensors) {
  return llvm::all_of(tensors, [](Value tensor) { return rankOf(tensor) == 2; });
}

/// Whether `body` makes a `result` of a `first` and an element of each of `rest`, which have
/// `shape`. An empty one passes `first` on.
bool isElementwiseBody(Region &body, Type first, ValueRange rest, ArrayRef<Extent> shape,
                       Type result) {
  if (body.empty())
    return rest.empty() && first == result;
  SmallVector<Type> arguments{first};
  llvm::append_range(arguments, llvm::map_range(rest, elementOf));
  auto yield = body.front().empty() ? nullptr : dyn_cast<YieldOp>(body.front().back());
  return llvm::all_of(rest, [&](Value tensor) { return shapeOf(tensor) == shape; }) &&
         llvm::equal(body.getArgumentTypes(), arguments) && yield && yield.getValue() &&
         yield.getValue().getType() == result;
}

bool isValid(const BlockPacking &packing) {
  auto isFloat = [](Type type) { return type.isF32() || isHalfFloat(type); };
  Type zeros = packing.zeroType;
  return (packing.bits == 4 || packing.bits == 8) && packing.block > 0 &&
         packing.block % BlockPacking::blockStep == 0 && packing.width > 0 &&
         packing.width % 4 == 0 && isFloat(packing.scaleType) &&
         (!zeros || zeros.isInteger(8) || isFloat(zeros));
}

} // namespace

LogicalResult BlockDequantizeOp::verify() {
  if (!llvm::is_contained({2, 4, 8}, getBits()) || getBlock() < 1 ||
      (getPacked() && getSignedCodes()))
    return emitOpError("needs 2, 4 or 8 bits, a positive block, and packed codes to be unsigned");
  if (!areMatrices(getOperands()) || rankOf(*this) != 2 || !isFixed(shapeOf(*this)))
    return emitOpError("needs matrices of a fixed shape");
  Extent rows = shapeOf(*this)[0], depth = shapeOf(*this)[1];
  Shape blocks{rows, ceilDiv(depth, getBlock())};
  if (shapeOf(getScales()) != ArrayRef(blocks) || shapeOf(getZeros()) != ArrayRef(blocks))
    return emitOpError("needs a scale and a zero point for each block");
  ArrayRef<Extent> codes = shapeOf(getCodes());
  if (codes[0] != rows || !isSurelyAtMost(depth, codes[1] * (getPacked() ? 8 / getBits() : 1)))
    return emitOpError("needs a code for each element");
  return mlir::success();
}

LogicalResult BlockMatmulOp::verify() {
  BlockPacking packing = packingOf(*this);
  if (!isValid(packing))
    return emitOpError("needs a valid packing");
  ArrayRef<Extent> input = shapeOf(getInput()), result = shapeOf(*this);
  if (input.size() != 2 || result.size() != 2 || input[0] != result[0] ||
      !isFixed({input[1], result[1]}) ||
      shapeOf(getWeight()) != ArrayRef(packing.shapeFor(result[1].fixed(), input[1].fixed())))
    return emitOpError("needs [M, K] and a packed weight of K by N to give [M, N]");
  Type f32 = mlir::Float32Type::get(getContext());
  if (getEpsilon() ? elementOf(getInput()) != f32 : getCentered())
    return emitOpError("needs an epsilon and an input of f32 to normalise");
  if (!isElementwiseBody(getPrologue(), elementOf(getInput()), getOthers(), input, f32))
    return emitOpError("needs a prologue that makes f32 of its input and the others");
  if (!isElementwiseBody(getEpilogue(), f32, getExtras(), result, elementOf(*this)))
    return emitOpError("needs an epilogue that makes its result of f32 and the extras");
  return mlir::success();
}

BlockPacking packingOf(BlockMatmulOp matmul) {
  return {.bits = matmul.getBits(),
          .block = matmul.getBlock(),
          .width = matmul.getWidth(),
          .scaleType = matmul.getScaleType(),
          .zeroType = matmul.getZeroType().value_or(Type()),
          .zero = matmul.getZero().convertToFloat()};
}

BlockMatmulOp createBlockMatmul(OpBuilder &builder, Location location, Value input, Value weight,
                                const BlockPacking &packing, Extent columns, bool int8Activations) {
  Type result = tensorOf({shapeOf(input)[0], columns}, builder.getF32Type());
  return BlockMatmulOp::create(builder, location, result, input, weight, ValueRange(), ValueRange(),
                               packing.bits, packing.block, packing.width, packing.scaleType,
                               packing.zeroType ? mlir::TypeAttr::get(packing.zeroType) : nullptr,
                               llvm::APFloat(packing.zero), int8Activations, /*epsilon=*/nullptr,
                               /*centered=*/false);
}

void registerBlockQuantization(TenonDialect &dialect) {
  dialect.addOperations<
#define GET_OP_LIST
#include "ir/BlockQuantization.cpp.inc"
      >();
}

} // namespace tenon
