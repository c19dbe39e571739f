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
Values largestBits(const Emitter &emitter, const InputPart &panel, Values largest) {
  const auto &[buffer, start, size] = panel;
  if (size.size() > 1)
    return emitter.loop({0, size[0]}, largest, [&](const Index &position, Values before) {
      InputPart row{buffer.fixed(0, start[0] + position), Point(llvm::drop_begin(start)),
                    Point(llvm::drop_begin(size))};
      return largestBits(emitter, row, std::move(before));
    });
  int64_t width = emitter.target.lanes;
  auto take = [&](const Index &first, const Index &count, const Values &before) {
    Expr vector = buffer.load({start[0] + first}, Lanes::upTo(0, count, width));
    Expr bits = emitter.splat(vector, width).to<arith::BitcastOp>(emitter.builder.getI32Type());
    return Values{maximum(before[0], bits), before[1].apply<arith::MaxUIOp>(bits)};
  };
  constexpr int64_t unroll = 4;
  Extent whole = size[0].terms.empty() ? size[0].constant / width : 0;
  largest = emitter.unrolledLoop(whole, unroll, largest,
                                 [&](const Index &number, int64_t, const Values &before) {
                                   return take(number * width, width, before);
                                 });
  Range rest{whole, emitter.divide(size[0] + (width - 1), width).first};
  return emitter.loop(rest, largest, [&](const Index &number, const Values &before) {
    return take(number * width, emitter.min(size[0] - number * width, width), before);
  });
}

/// All of `input`, with its dimensions in the order of memory, and just one if it lies in a row.
InputPart wholeOf(Buffer input) {
  Shape digits;
  for (const Factors &factors : input.layout().dimensions)
    llvm::append_range(digits, llvm::map_range(factors, std::mem_fn(&Factor::extent)));
  if (std::optional<Layout> untiled = input.layout().reshaped(digits))
    input = input.viewed(*untiled);
  input = input.transposed(memoryOrder(input.layout()));
  std::optional<Layout> flat = input.layout().reshaped(productOf(input.layout().shape()));
  if (flat && flat->dimensions[0].size() <= 1)
    input = input.viewed(*flat);
  Shape shape = input.layout().shape();
  return {input, Point(shape.size()), Point(shape.begin(), shape.end())};
}

/// Some lane is true if an element of `panel` is out of `range`. With `points` of 0, none is read.
Expr isOutside(const Emitter &emitter, const InputPart &panel, FloatRange range,
               Extent points = 1) {
  Values zeros(2, emitter.zeros(emitter.builder.getI32Type()));
  Values largest = emitter.loop(minimum(points, 1), zeros, [&](const Index &, Values before) {
    return largestBits(emitter, panel, std::move(before));
  });
  return (largest[0] > std::bit_cast<int32_t>(range.high)) |
         ((largest[1] ^ INT32_MIN) > std::bit_cast<int32_t>(-range.low));
}

} // namespace

SmallVector<FloatRange> safeRangesOf(ComputeOp op) {
  using Ranges = SmallVector<FloatRange>;
  Block &body = op.getBody().front();
  bool isMin = op.getCombiner() == Combiner::Min;
  if ((!isMin && op.getCombiner() != Combiner::Max) || !termOf(op).getType().isF32() ||
      !llvm::all_of(body.getArgumentTypes(), [](Type type) { return type.isF32(); }))
    return {};
  size_t inputs = body.getNumArguments();
  auto operations = body.without_terminator();
  if (llvm::all_of(operations, llvm::IsaPred<arith::MinimumFOp, arith::MaximumFOp>))
    return Ranges(inputs, {-INFINITY, INFINITY});
  // In a min-plus product an infinity means "no edge". It does no harm without the other one.
  constexpr FloatRange rising{-FLT_MAX, INFINITY}, falling{-INFINITY, FLT_MAX};
  Ranges ranges(inputs, isMin ? rising : falling);
  if (llvm::hasSingleElement(operations) && isa<arith::AddFOp>(body.front()))
    return ranges;
  if (llvm::hasSingleElement(operations) && isa<arith::SubFOp>(body.front()) && inputs == 2) {
    ranges[body.front().getOperand(1) == body.getArgument(1)] = isMin ? falling : rising;
    return ranges;
  }
  return Ranges(staysFinite(body) ? inputs : 0, {-largestOrdinary, largestOrdinary});
}

NanScan::NanScan(const Kernel &kernel, const NestPlan &plan)
    : kernel_(kernel), plan_(plan), ranges_(safeRangesOf(cast<ComputeOp>(kernel.op))),
      isOutside_(kernel.zeros(kernel.builder.getI1Type())) {
  for (auto [access, input, range] :
       llvm::zip(plan.tiling.computation.accesses, kernel.arguments, ranges_))
    if (!plan.isStaged(access))
      isOutside_ = isOutside_ | isOutside(kernel, wholeOf(input), range);
}

Index NanScan::mayHaveNans(ArrayRef<Buffer> inputs, const Box &box) const {
  const Computation &computation = plan_.tiling.computation;
  Expr lanes = isOutside_;
  for (auto [access, input, range] : llvm::zip(computation.accesses, inputs, ranges_))
    if (plan_.isStaged(access))
      lanes = lanes | isOutside(kernel_, InputPart::of(plan_.tiling, access, input, box), range,
                                productOf(computation.reduction()));
  OpBuilder &builder = kernel_.builder;
  Expr any = kernel_.acrossLanes(Combiner::Max, lanes.to<arith::ExtUIOp>(builder.getI32Type()));
  return Index::of(kernel_.lane(any, 0).to<arith::ExtUIOp>(builder.getI64Type()), 0, 1);
}

} // namespace tenon
