#include "schedules/cpu/nest/NanScan.h"

#include "schedules/emit/MapBuffers.h"

#include <cfloat>

namespace arith = mlir::arith;

namespace tenon {
namespace {

/// Far above real data, and a product of three is still finite.
constexpr float largestOrdinary = 0x1p40;

/// The largest magnitude that `op` gives, from those of its operands; NaN if that is not known.
double magnitudeOf(Operation &op, ArrayRef<double> operands) {
  llvm::APFloat number(0.0F);
  if (mlir::matchPattern(&op, mlir::m_ConstantFloat(&number)))
    return std::abs(number.convertToDouble());
  if (isa<arith::AddFOp, arith::SubFOp>(op))
    return operands[0] + operands[1];
  if (isa<arith::MulFOp>(op))
    return operands[0] * operands[1];
  if (isa<arith::MinimumFOp, arith::MaximumFOp, arith::NegFOp, mlir::math::AbsFOp>(op))
    return *llvm::max_element(operands);
  return NAN;
}

bool staysFinite(Block &body) {
  llvm::DenseMap<Value, double> magnitudes;
  for (Value element : body.getArguments())
    magnitudes[element] = largestOrdinary;
  return llvm::all_of(body.without_terminator(), [&](Operation &op) {
    auto operands =
        llvm::map_to_vector(op.getOperands(), [&](Value it) { return magnitudes.lookup(it); });
    return op.getNumResults() == 1 &&
           (magnitudes[op.getResult(0)] = magnitudeOf(op, operands)) < FLT_MAX;
  });
}

/// The largest bits of the elements, as signed and as unsigned integers. Those are of the highest
/// and of the lowest element, and a NaN passes any number on the side of its sign.
Values largestBits(const Emitter &emitter, const Buffer &buffer, Values largest) {
  Extent extent = buffer.extent(0);
  if (buffer.layout().dimensions.size() > 1)
    return emitter.loop(extent, largest, [&](const Index &position, Values before) {
      return largestBits(emitter, buffer.fixed(0, position), std::move(before));
    });
  int64_t width = emitter.target.lanes;
  auto take = [&](const Index &start, const Index &count, const Values &before) {
    Expr bits = emitter.splat(buffer.load({start}, Lanes::upTo(0, count, width)), width)
                    .to<arith::BitcastOp>(emitter.builder.getI32Type());
    return Values{maximum(before[0], bits), before[1].apply<arith::MaxUIOp>(bits)};
  };
  constexpr int64_t unroll = 4;
  largest = emitter.unrolledLoop(extent / width, unroll, largest,
                                 [&](const Index &number, int64_t, const Values &before) {
                                   return take(number * width, width, before);
                                 });
  Extent rest = extent % width;
  return emitter.loop(ceilDiv(rest, width), largest, [&](const Index &, const Values &before) {
    return take(extent - rest, rest, before);
  });
}

/// With its dimensions in the order of memory, and just one where that lies in a row.
Buffer flattened(const Buffer &buffer) {
  Buffer ordered = buffer.transposed(memoryOrder(buffer.layout()));
  std::optional<Layout> flat = ordered.layout().reshaped(productOf(buffer.layout().shape()));
  return flat && flat->dimensions[0].size() <= 1 ? ordered.viewed(*flat) : ordered;
}

} // namespace

std::optional<FloatRange> safeRangeOf(ComputeOp op) {
  Block &body = op.getBody().front();
  bool isMin = op.getCombiner() == Combiner::Min;
  if ((!isMin && op.getCombiner() != Combiner::Max) || !termOf(op).getType().isF32() ||
      !llvm::all_of(body.getArgumentTypes(), [](Type type) { return type.isF32(); }))
    return std::nullopt;
  auto operations = body.without_terminator();
  if (llvm::all_of(operations, llvm::IsaPred<arith::MinimumFOp, arith::MaximumFOp>))
    return FloatRange{-INFINITY, INFINITY};
  // In a min-plus product an infinity means "no edge". It does no harm without the other one.
  if (llvm::hasSingleElement(operations) && isa<arith::AddFOp>(body.front()))
    return isMin ? FloatRange{-FLT_MAX, INFINITY} : FloatRange{-INFINITY, FLT_MAX};
  if (staysFinite(body))
    return FloatRange{-largestOrdinary, largestOrdinary};
  return std::nullopt;
}

Index scanOutside(const Emitter &emitter, ArrayRef<Buffer> inputs, FloatRange range) {
  Type i32 = emitter.builder.getI32Type();
  Values largest(2, emitter.zeros(i32));
  for (const Buffer &input : inputs)
    largest = largestBits(emitter, flattened(input), largest);
  Expr isTooHigh = largest[0] > std::bit_cast<int32_t>(range.high);
  Expr isTooLow = (largest[1] ^ INT32_MIN) > std::bit_cast<int32_t>(-range.low);
  Expr isOutside =
      emitter.acrossLanes(Combiner::Max, (isTooHigh | isTooLow).to<arith::ExtUIOp>(i32));
  return Index::of(emitter.lane(isOutside, 0).to<arith::ExtUIOp>(emitter.builder.getI64Type()), 0,
                   1);
}

} // namespace tenon
