#include "ir/Quantization.h"

#define GET_OP_CLASSES
#include "ir/Quantization.cpp.inc"

using mlir::LogicalResult;

namespace tenon {
namespace {

template <typename Conversion>
LogicalResult verifyShapes(Conversion op) {
  ArrayRef<Extent> shape = shapeOf(op.getInput());
  if (shapeOf(op.getResult()) != shape)
    return op.emitOpError("needs a result of its input's shape");
  auto repeats = [](Extent own, Extent whole) { return own == 1 || own == whole; };
  for (Value parameter : op->getOperands().drop_front())
    if (!std::ranges::equal(shapeOf(parameter), shape, repeats))
      return op.emitOpError("needs a scale and a zero point whose extents are its input's or 1");
  return mlir::success();
}

} // namespace

LogicalResult QuantizeOp::verify() {
  Type narrow = elementOf(*this);
  bool isWhole = (narrow.isInteger(8) || narrow.isInteger(16)) && getScale() && getZero();
  if (!elementOf(getInput()).isF32() || !(isHalfFloat(narrow) ? getNumOperands() == 1 : isWhole))
    return emitOpError(
        "needs to make of f32 half floats, or i8 or i16 with a scale and a zero point");
  int64_t count = int64_t{getHigh()} - getLow() + 1;
  if (count < 1 || count > int64_t{1} << narrow.getIntOrFloatBitWidth())
    return emitOpError("needs a range that its result can hold");
  return verifyShapes(*this);
}

LogicalResult DequantizeOp::verify() {
  Type narrow = elementOf(getInput()), wide = elementOf(*this);
  bool isWhole = narrow.isInteger() && !narrow.isInteger(64) && getZero();
  if (!(isHalfFloat(narrow) ? getNumOperands() == 1 : isWhole))
    return emitOpError("needs half floats, or integers of up to 32 bits with a zero point");
  if (isWhole && !getScale() ? !wide.isInteger(32) : !wide.isF32())
    return emitOpError("needs to give i32 for integers with no scale, and otherwise f32");
  return verifyShapes(*this);
}

LogicalResult RangeOp::verify() {
  ArrayRef<Extent> input = shapeOf(getInput()), result = shapeOf(*this);
  if (input.empty() || result.empty() || result.back() != 2 ||
      result.drop_back() != input.drop_back())
    return emitOpError("needs [..., N] to give [..., 2]");
  return mlir::success();
}

LogicalResult PartialRangesOp::verify() {
  if (rankOf(*this) != 2 || shapeOf(*this).back() != 2)
    return emitOpError("needs to give [parts, 2]");
  Operation *kernel = getInput().getDefiningOp();
  if (!canFindRanges(kernel) || partialRangesOf(kernel) != getResult())
    return emitOpError("needs a kernel that can find its ranges, and that finds no others");
  return mlir::success();
}

bool canFindRanges(Operation *op) {
  return llvm::isa_and_nonnull<MapOp, MatmulOp, ConvOp, PoolOp, ReduceOp, SoftmaxOp, NormalizeOp,
                               AttentionOp>(op);
}

Value partialRangesOf(Operation *op) {
  for (Operation *user : op->getUsers())
    if (auto ranges = dyn_cast<PartialRangesOp>(user))
      return ranges;
  return nullptr;
}

SmallVector<Value> tensorsWrittenBy(Operation *op) {
  SmallVector<Value> tensors(op->getResults());
  if (Value ranges = partialRangesOf(op))
    tensors.push_back(ranges);
  return tensors;
}

void registerQuantization(TenonDialect &dialect) {
  dialect.addOperations<
#define GET_OP_LIST
#include "ir/Quantization.cpp.inc"
      >();
}

} // namespace tenon
