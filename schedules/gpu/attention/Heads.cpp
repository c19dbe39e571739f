#include "schedules/gpu/attention/Heads.h"

#include "ir/support/Invariant.h"
#include "schedules/emit/ScalarBody.h"
#include "schedules/gpu/Softmax.h"

namespace tenon::gpu {
namespace {

/// `vector`, with `rest` in its lanes from `kept` on. Unlike `keepFirst`, it may keep none.
Expr keepBelow(const Emitter &emitter, Expr vector, const Index &kept, Expr rest) {
  int64_t width = widthOf(vector);
  return select(width == 1 ? emitter.value(kept) > 0 : emitter.firstLanes(kept, width), vector,
                rest);
}

} // namespace

Head::Head(WorkGroup &kernel, Index number)
    : kernel_(kernel), op_(cast<AttentionOp>(kernel.op)), shape_(kernel.op),
      number_(std::move(number)) {}

const Buffer &Head::argument(Value operand) const {
  return kernel_.arguments[llvm::find(op_->getOperands(), operand) - op_->operand_begin()];
}

Buffer Head::rowsOf(const Buffer &tensor) const {
  Shape shape = tensor.layout().shape();
  if (shape_.group == 1)
    return matrixOf(kernel_, tensor, number_);
  Shape merged{productOf(ArrayRef(shape).drop_back()), shape.back()};
  return tensor.viewed(unwrap(tensor.layout().reshaped(merged))).from(0, number_ * shape_.rows);
}

Operand Head::queries() const {
  return matrixOperand(kernel_, 0, rowsOf(argument(op_.getQuery())), shape_.rows);
}

Operand Head::keys() const {
  Buffer matrix = matrixOf(kernel_, argument(op_.getKeys()), number_);
  return matrixOperand(kernel_, 1, matrix.transposed({1, 0}), shape_.keys);
}

Operand Head::values(const Range &seen) const {
  Buffer matrix = matrixOf(kernel_, argument(op_.getValues()), number_);
  Operand operand = matrixOperand(kernel_, 1, matrix.transposed({1, 0}), shape_.valueFeatures);
  if (!hasBounds())
    return operand;
  // A vector is all inside or all outside.
  operand.run = operand.innerDimension == 1 ? 1 : operand.run;
  operand.load = [seen, load = operand.load, &kernel = kernel_](const Point &point, Lanes lanes) {
    Expr value = load(point, lanes), key = kernel.value(point[1]);
    Expr isSeen = (key >= kernel.value(seen.begin)) & (key < kernel.value(seen.end));
    return select(isSeen, value, value.like(0));
  };
  return operand;
}

Epilogue Head::result() const { return kernel_.storingTo(rowsOf(kernel_.arguments.back())); }

bool Head::hasBounds() const { return op_.getStarts() || op_.getEnds(); }

Range Head::keysSeenBy(const Index &row) const {
  auto boundOf = [&](Value bounds, Extent otherwise) -> Index {
    if (!bounds)
      return otherwise;
    Index batch = kernel_.divide(number_, shape_.keyHeads).first;
    Point point = kernel_.split(batch, shapeOf(bounds).drop_back());
    point.push_back(kernel_.divide(row, shape_.queries).second);
    Expr bound = argument(bounds).load(point);
    return Index::of(minimum(maximum(bound, 0), shape_.keys), 0, shape_.keys);
  };
  return {boundOf(op_.getStarts(), 0), boundOf(op_.getEnds(), shape_.keys)};
}

Range Head::keysSeenBy(const Index &firstRow, int64_t rows) const {
  if (!hasBounds())
    return shape_.keys;
  Values none{kernel_.value(shape_.keys), kernel_.value(0)};
  Values all = kernel_.loop(rows, none, [&](const Index &row, const Values &before) {
    Range keys = keysSeenBy(kernel_.clamp(firstRow + row, shape_.rows));
    Expr begin = kernel_.value(keys.begin), end = kernel_.value(keys.end);
    return Values{select(begin < end, minimum(before[0], begin), before[0]),
                  select(begin < end, maximum(before[1], end), before[1])};
  });
  return {Index::of(minimum(all[0], all[1]), 0, shape_.keys), Index::of(all[1], 0, shape_.keys)};
}

Expr Head::scores(Expr products, const Index &row, const Index &firstKey) const {
  int64_t width = widthOf(products);
  Expr scores = products, hidden = products.like(-HUGE_VAL);
  if (!op_.getScore().empty()) {
    Index key = kernel_.clamp(firstKey, roundUp(shape_.keys, width), width);
    Index existing = shape_.keys % width == 0 ? width : kernel_.min(shape_.keys - key, width);
    Lanes lanes = Lanes::upTo(1, existing, width);
    Values elements{products};
    for (Value extra : op_.getExtras())
      elements.push_back(rowsOf(argument(extra)).load({row, key}, lanes));
    scores = kernel_.splat(*emitBody(kernel_, op_.getScore(), elements, {.lanes = lanes}), width);
  }
  Range seen = keysSeenBy(row);
  if (op_.getStarts())
    scores = keepBelow(kernel_, hidden, seen.begin - firstKey, scores);
  if (!isSurelyAtMost(width, (seen.end - firstKey).low()))
    scores = keepBelow(kernel_, scores, seen.end - firstKey, hidden);
  return scores;
}

/// A weight of 0 still multiplies the values, so that a NaN or an infinity among those shows.
Expr Head::zeroIfNan(Expr weight) const {
  return op_.getZeroNan() ? select(equal(weight, weight), weight, weight.like(0)) : weight;
}

Expr Head::finish(Expr weighted, Expr largest, Expr sum, const Index &row) const {
  Expr rescale = sum.like(1);
  if (Value sinks = op_.getSinks()) {
    Index head = kernel_.divide(number_, shape_.keyHeads).second * shape_.group +
                 kernel_.divide(row, shape_.queries).first;
    Expr sink = argument(sinks).load({head}), top = vectorCombine(Combiner::Max, largest, sink);
    rescale = shiftedExp(largest, top);
    sum = sum * rescale + shiftedExp(sink, top);
  }
  Expr scale = rescale / sum;
  if (op_.getZeroNan())
    scale = select(sum > 0, scale, scale.like(0));
  Expr result = weighted * kernel_.splat(scale, widthOf(weighted));
  Range seen = keysSeenBy(row);
  if (isSurelyBelow((seen.begin - seen.end).high(), 0))
    return result;
  return select(kernel_.value(seen.begin) < kernel_.value(seen.end), result, result.like(0));
}

} // namespace tenon::gpu
