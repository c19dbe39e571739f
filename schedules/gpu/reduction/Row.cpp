#include "schedules/gpu/reduction/Row.h"

#include "schedules/Description.h"
#include "schedules/emit/MapBuffers.h"
#include "schedules/emit/VectorMath.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace tenon::gpu {
namespace {

/// Rows side by side that make a run of memory worth one transaction.
constexpr int64_t coalescedRows = 16;

} // namespace

Row::Row(WorkGroup &kernel, const RowKnobs<int64_t> &knobs, int64_t statistics)
    : kernel_(kernel), input_(kernel.arguments[0]), axis_(axisOf(kernel.op)),
      splits_(knobs.splits) {
  const Layout &layout = input_.layout();
  int64_t inner = layout.innerDimension().value_or(axis_);
  int64_t width = widthFor(input_.extent(inner), knobs.width);
  isContiguous_ = inner == axis_;
  lanes_ = {inner, width, width};

  SmallVector<int64_t> others = memoryOrder(layout);
  llvm::erase(others, axis_);
  auto widthAlong = [&](int64_t d) { return d == inner ? width : 1; };
  Shape counts(
      llvm::map_range(others, [&](int64_t d) { return input_.extent(d) / widthAlong(d); }));
  rows_ = productOf(counts);

  int64_t fewestTeams =
      isContiguous_ ? 1 : std::min({coalescedRows / width, rows_.highest(), knobs.items});
  int64_t members = std::min(knobs.members, knobs.items / fewestTeams);
  int64_t teams = std::min(knobs.items / members, rows_.highest());
  Point place = isContiguous_ ? kernel.item({teams, members}) : kernel.item({members, teams});
  team_ = {place[isContiguous_], members, place[!isContiguous_], teams};

  // What is left of a reduction after the first launch is one team's work.
  bool takesParts = !kernel.isSecondLaunch || !isa<ReduceOp>(kernel.op);
  Point task = kernel.task({takesParts ? splits_ : 1, ceilDiv(rows_, teams)});
  split_ = task[0];
  part_ = kernel.share(split_, splits_, length() / step());

  // A team past the end repeats the last row, so as to reach the barriers, and stores nothing.
  number_ = task[1] * teams + team_.number;
  Index row = kernel.clamp(number_, rows_);
  origin_.resize(layout.dimensions.size());
  for (auto [d, index] : llvm::zip(others, kernel.split(row, counts)))
    origin_[d] = index * widthAlong(d);
  if (isSplit())
    partials_ = kernel.partials({rows_, splits_, statistics, height()}).fixed(0, row);
}

Expr Row::first() const { return splat(isContiguous_ ? input_.load(origin_) : load(0)); }

Expr Row::count() const {
  Expr elements = kernel_.value((part_.end - part_.begin) * step());
  return splat(elements.to<mlir::arith::SIToFPOp>(kernel_.builder.getF32Type()));
}

Expr Row::reduceOwn(Combiner combiner, const Range &range, Extent most,
                    function_ref<Expr(const Index &)> term) const {
  Expr identity =
      splat(identityOf(kernel_.builder, kernel_.location, combiner, kernel_.builder.getF32Type()));
  SumBlocking blocking = blockingFor(combiner, identity, ceilDiv(most, team_.members));
  return kernel_.stridedLoop(range, team_.member, team_.members, blocking, {identity},
                             [&](const Index &index, Values accumulator) {
                               return Values{vectorCombine(combiner, term(index), accumulator[0])};
                             })[0];
}

Expr Row::reduce(Combiner combiner, function_ref<Expr(Expr)> term) const {
  Expr own = reduceOwn(combiner, part_, ceilDiv(length() / step(), splits_),
                       [&](const Index &vector) { return term(load(vector)); });
  Expr total = onePerRow(own);
  for (int64_t lane = 1; lane < step(); ++lane)
    total = vectorCombine(combiner, total, kernel_.lane(own, lane));
  return splat(kernel_.combineAcross(team_, combiner, {total})[0]);
}

Expr Row::mean(function_ref<Expr(Expr)> term) const {
  Expr sum = reduce(Combiner::Sum, term);
  return isSplit() ? sum / maximum(count(), 1) : sum / length();
}

void Row::storeEach(function_ref<Expr(Expr)> value) const {
  kernel_.ifInside(number_, rows_, [&] {
    kernel_.stridedLoop(part_, team_.member, team_.members, SumBlocking::none(), {},
                        [&](const Index &vector, const Values &) {
                          kernel_.epilogue().store(value(load(vector)), pointOf(vector), axis_,
                                                   lanes_);
                          return Values();
                        });
  });
}

void Row::inFirstMember(function_ref<void()> body) const {
  kernel_.ifInside(number_, rows_, [&] { kernel_.ifInside(team_.member, 1, body); });
}

void Row::storePartials(const Values &statistics) const {
  inFirstMember([&] {
    for (int64_t i = 0; i < std::ssize(statistics); ++i)
      unwrap(partials_).store(onePerRow(statistics[i]), {split_, i, 0}, {2, height(), height()});
  });
}

Values Row::loadPartials(const Index &part) const {
  Buffer statistics = unwrap(partials_).fixed(0, part);
  Values values;
  for (int64_t i = 0; i < statistics.extent(0).fixed(); ++i)
    values.push_back(splat(statistics.load({i, 0}, {1, height(), height()})));
  return values;
}

Expr Row::reduceParts(Combiner combiner, function_ref<Expr(const Values &)> term) const {
  Expr own = reduceOwn(combiner, splits_, splits_,
                       [&](const Index &part) { return term(loadPartials(part)); });
  return splat(kernel_.combineAcross(team_, combiner, {onePerRow(own)})[0]);
}

void Row::storeTotal(Expr total) const {
  inFirstMember([&] {
    kernel_.epilogue().store(onePerRow(total), origin_, axis_,
                             {lanes_.dimension, height(), height()});
  });
}

} // namespace tenon::gpu
