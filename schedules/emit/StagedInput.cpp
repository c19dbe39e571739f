#include "schedules/emit/StagedInput.h"

#include "schedules/emit/DotProduct.h"

namespace tenon {

int64_t valuesInVector(const Target &target, Type element) {
  return target.lanes * std::max<int64_t>(4 / bytesOf(element), 1);
}

Expr paddingOf(const Kernel &kernel, Type element, int64_t width) {
  auto value = static_cast<int64_t>(cast<ConvOp>(kernel.op).getPadValue());
  if (multipliesBytes(kernel.op))
    value = hasUnsignedInput(kernel.op) && bytesOf(element) > 1 ? value & UINT8_MAX
                                                                : llvm::SignExtend64<8>(value);
  return Expr::integer(kernel.builder, kernel.location, kernel.vectorOf(element, width), value);
}

Expr asFactors(const Kernel &kernel, Expr values, int64_t operand) {
  if (!multipliesBytes(kernel.op))
    return values;
  return extend(values, kernel.builder.getI32Type(), operand == 0 && hasUnsignedInput(kernel.op));
}

void copyInput(const Kernel &kernel, const Buffer &source, const Buffer &destination,
               const Index &rows, const Index &columns) {
  if (!multipliesBytes(kernel.op))
    return copyMatrix(kernel, source, destination, rows, columns);
  // Transposes, and masks on a target that has none for bytes, take code for each lane.
  bool isStraight = !source.isAcross(0, 1) && (columns.isConstant() || kernel.target.lanes == 16);
  int64_t width =
      isStraight ? valuesInVector(kernel.target, destination.element()) : kernel.target.lanes;
  auto widened = [&](ArrayRef<Expr> sources, const Point &, Lanes) {
    return extend(sources[0], destination.element(), hasUnsignedInput(kernel.op));
  };
  Elementwise{{source}, destination}.sweep(kernel, Point(2), {0, rows}, {1, columns}, widened,
                                           width,
                                           /*unroll=*/4);
}

} // namespace tenon
