#include "schedules/cpu/reduction/RowGroup.h"

#include "schedules/Description.h"
#include "schedules/emit/Accumulate.h"
#include "schedules/emit/VectorMath.h"

namespace tenon {

RowGroup::RowGroup(Kernel &kernel, Point origin, int64_t laneDimension, int64_t rows,
                   int64_t vectors)
    : kernel_(kernel), input_(kernel.arguments[0]), origin_(std::move(origin)),
      axis_(axisOf(kernel.op)), laneDimension_(laneDimension), lanes_(kernel.target.lanes),
      vectors_(std::min(vectors, ceilDiv(isOneRow() ? length().fixed() : rows, lanes_))),
      stepElements_(isOneRow() ? vectors_ * lanes_ : rows),
      tailElements_(isOneRow() ? length().fixed() % stepElements_ : 0) {}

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
  auto combineStep = [&](const Index &step, int64_t elements, Values accumulators) {
    forEachVector(step, elements, [&](const RowVector &vector) {
      for (auto [which, term] : llvm::enumerate(terms(vector))) {
        Expr value = isOneRow() ? kernel_.keepFirst(term, vector.lanes.count, identity) : term;
        Expr &accumulator = accumulators[which * vectors_ + vector.number];
        accumulator = vectorCombine(combiner, value, accumulator);
      }
    });
    return accumulators;
  };
  Values accumulators =
      accumulate(kernel_, combiner, wholeSteps(), Values(count * vectors_, identity),
                 [&](const Index &step, Values before) {
                   return combineStep(step, stepElements_, std::move(before));
                 });
  accumulators = combineStep(wholeSteps(), tailElements_, std::move(accumulators));

  SmallVector<Values, 2> statistics;
  for (int64_t which = 0; which < count; ++which)
    statistics.push_back(
        statisticOf(combiner, ArrayRef(accumulators).slice(which * vectors_, vectors_)));
  return statistics;
}

void RowGroup::storeElements(function_ref<Expr(const RowVector &)> value) const {
  Epilogue epilogue = kernel_.epilogue();
  auto store = [&](const RowVector &vector) {
    epilogue.store(value(vector), vector.point, axis_, vector.lanes);
  };
  kernel_.loop(wholeSteps(), [&](const Index &step) { forEachVector(step, stepElements_, store); });
  forEachVector(wholeSteps(), tailElements_, store);
}

void RowGroup::storeRows(const Values &statistic) const {
  Epilogue epilogue = kernel_.epilogue();
  if (isOneRow())
    return epilogue.store(kernel_.lane(statistic[0], 0), origin_, axis_, {axis_, 1, 1});
  for (int64_t number = 0; number < vectors_; ++number)
    epilogue.store(statistic[number], moved(origin_, laneDimension_, number * lanes_), axis_,
                   lanesOf(number, stepElements_));
}

int64_t RowGroup::wholeSteps() const { return length().fixed() / (isOneRow() ? stepElements_ : 1); }

Lanes RowGroup::lanesOf(int64_t number, int64_t elements) const {
  return {laneDimension_, std::min(lanes_, elements - number * lanes_), lanes_};
}

RowVector RowGroup::load(const Index &step, int64_t number, int64_t elements) const {
  Point point = moved(origin_, axis_, step * (isOneRow() ? stepElements_ : 1));
  point = moved(point, laneDimension_, number * lanes_);
  Lanes lanes = lanesOf(number, elements);
  return {kernel_.splat(input_.load(point, lanes), lanes_), step, number, point, lanes};
}

void RowGroup::forEachVector(const Index &step, int64_t elements,
                             function_ref<void(const RowVector &)> visit) const {
  for (int64_t number = 0; number * lanes_ < elements; ++number)
    visit(load(step, number, elements));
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
