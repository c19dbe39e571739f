#include "schedules/cpu/reduction/RowGroup.h"

#include "schedules/Description.h"
#include "schedules/emit/Accumulate.h"
#include "schedules/emit/RunningRange.h"
#include "schedules/emit/VectorMath.h"

namespace tenon {

RowGroup::RowGroup(Kernel &kernel, Point origin, int64_t laneDimension, Index rows, int64_t vectors)
    : kernel_(kernel), input_(kernel.arguments[0]), origin_(std::move(origin)),
      axis_(axisOf(kernel.op)), laneDimension_(laneDimension), lanes_(kernel.target.lanes),
      vectors_(std::min(vectors, ceilDiv(isOneRow() ? length() : rows.high(), lanes_).highest())),
      stepElements_(isOneRow() ? vectors_ * lanes_ : std::move(rows)) {}

Values RowGroup::firsts() const {
  Values firsts;
  for (int64_t number = 0; number < vectors_; ++number)
    firsts.push_back(isOneRow() ? kernel_.splat(input_.load(origin_), lanes_)
                                : load(0, number, stepElements_).x);
  return firsts;
}

Values RowGroup::reduce(Combiner combiner, function_ref<Expr(const RowVector &)> term) const {
  return reduce(combiner, 1, [&](const RowVector &vector) { return Values{term(vector)}; })[0];
}

SmallVector<Values, 2> RowGroup::reduce(Combiner combiner, int64_t count,
                                        function_ref<Values(const RowVector &)> terms) const {
  Expr identity = identityOf(kernel_.builder, kernel_.location, combiner,
                             kernel_.vectorOf(input_.element(), lanes_));
  // There is an accumulator for each term and each vector of a step.
  auto combineVector = [&](const RowVector &vector, Values accumulators) {
    for (auto [which, term] : llvm::enumerate(terms(vector))) {
      Expr value = isOneRow() ? kernel_.keepFirst(term, vector.lanes.used(), identity) : term;
      Expr &accumulator = accumulators[which * vectors_ + vector.number];
      accumulator = vectorCombine(combiner, value, accumulator);
    }
    return accumulators;
  };
  Values accumulators =
      accumulate(kernel_, combiner, wholeSteps(), Values(count * vectors_, identity),
                 [&](const Index &step, Values before) {
                   return visitStep(step, std::move(before), combineVector);
                 });
  accumulators = visitTail(std::move(accumulators), combineVector);

  SmallVector<Values, 2> statistics;
  for (int64_t which = 0; which < count; ++which)
    statistics.push_back(
        statisticOf(combiner, ArrayRef(accumulators).slice(which * vectors_, vectors_)));
  return statistics;
}

void RowGroup::storeElements(function_ref<Expr(const RowVector &)> value) const {
  Epilogue epilogue = kernel_.epilogue();
  auto store = [&](const RowVector &vector, Values nothing) {
    epilogue.store(value(vector), vector.point, axis_, vector.lanes);
    return nothing;
  };
  kernel_.loop(wholeSteps(), [&](const Index &step) { visitStep(step, {}, store); });
  visitTail({}, store);
}

void RowGroup::storeRows(const Values &statistic) const {
  Epilogue epilogue = kernel_.epilogue();
  if (isOneRow())
    return epilogue.store(kernel_.lane(statistic[0], 0), origin_, axis_, {axis_, 1, 1});
  for (int64_t number = 0; number < vectors_; ++number)
    epilogue.store(statistic[number], moved(origin_, laneDimension_, number * lanes_), axis_,
                   lanesOf(number, stepElements_));
}

void RowGroup::storeRanges() const {
  // The lower bounds come first, and then the upper ones.
  Values zeros(2 * vectors_, kernel_.floats(0));
  auto widen = [&](const RowVector &vector, Values bounds) {
    for (auto [which, side] : llvm::enumerate(rangeSides)) {
      Expr &bound = bounds[which * vectors_ + vector.number];
      Expr x = isOneRow() ? kernel_.keepFirst(vector.x, vector.lanes.used(), bound) : vector.x;
      bound = widenBound(side, bound, x);
    }
    return bounds;
  };
  Values bounds = accumulate(
      kernel_, Combiner::Max, wholeSteps(), zeros,
      [&](const Index &step, Values before) { return visitStep(step, std::move(before), widen); });
  bounds = visitTail(std::move(bounds), widen);

  const Buffer &result = kernel_.arguments.back();
  for (auto [which, side] : llvm::enumerate(rangeSides)) {
    Values found = statisticOf(side, ArrayRef(bounds).slice(which * vectors_, vectors_));
    Point point = moved(origin_, axis_, static_cast<int64_t>(which));
    if (isOneRow())
      result.store(kernel_.lane(found[0], 0), point);
    else
      for (int64_t number = 0; number < vectors_; ++number)
        result.store(found[number], moved(point, laneDimension_, number * lanes_),
                     lanesOf(number, stepElements_));
  }
}

Lanes RowGroup::lanesOf(int64_t number, const Index &elements) const {
  return Lanes::upTo(laneDimension_, kernel_.min(elements - number * lanes_, lanes_), lanes_);
}

RowVector RowGroup::load(const Index &first, int64_t number, const Index &elements) const {
  Point point = moved(moved(origin_, axis_, first), laneDimension_, number * lanes_);
  Index slot = first * (isOneRow() ? 1 : vectors_ * lanes_) + number * lanes_;
  Lanes lanes = lanesOf(number, elements);
  return {kernel_.splat(input_.load(point, lanes), lanes_), slot, number, point, lanes};
}

Values RowGroup::visitStep(const Index &step, Values carried, Visit visit) const {
  Index first = step * (isOneRow() ? vectors_ * lanes_ : 1);
  for (int64_t number = 0; number < vectors_; ++number)
    carried = visit(load(first, number, stepElements_), std::move(carried));
  return carried;
}

Values RowGroup::visitTail(Values carried, Visit visit) const {
  if (!isOneRow())
    return carried;
  Extent first = wholeSteps() * vectors_ * lanes_, left = length() - first;
  if (left.isFixed()) {
    for (int64_t number = 0; number * lanes_ < left; ++number)
      carried = visit(load(first, number, left), std::move(carried));
    return carried;
  }
  return kernel_.loop({first / lanes_, ceilDiv(length(), lanes_)}, carried,
                      [&](const Index &vector, Values before) {
                        Value active = minimum(kernel_.value(length() - vector * lanes_), lanes_);
                        return visit(load(vector * lanes_, 0, Index::of(active, 1, lanes_)),
                                     std::move(before));
                      });
}

Values RowGroup::statisticOf(Combiner combiner, ArrayRef<Expr> accumulators) const {
  if (!isOneRow())
    return Values(accumulators);
  Expr total = accumulators.front();
  for (Expr accumulator : accumulators.drop_front())
    total = vectorCombine(combiner, total, accumulator);
  return Values(vectors_, kernel_.acrossLanes(combiner, total));
}

} // namespace tenon
