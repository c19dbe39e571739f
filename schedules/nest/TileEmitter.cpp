#include "schedules/nest/TileEmitter.h"

#include "ir/support/Invariant.h"
#include "schedules/emit/BlockedSum.h"
#include "schedules/emit/Interleave.h"
#include "schedules/emit/ScalarBody.h"
#include "schedules/emit/VectorMath.h"

namespace arith = mlir::arith;

namespace tenon {
namespace {

/// The most terms that one accumulator of floats adds up before it starts again from zero.
constexpr int64_t longestRun = 256;

/// Of two floats that are not NaN.
Expr extremeOf(Combiner combiner, Expr a, Expr b) {
  return select(combiner == Combiner::Max ? a > b : a < b, a, b);
}

/// How many of the `unit` positions from `start` on lie within `extent`; at least one does.
Index leftOf(const Emitter &emitter, const Index &extent, const Index &start, int64_t unit) {
  return unit == 1 ? 1 : Index::of(emitter.value(emitter.min(extent - start, unit)), 1, unit);
}

void dropNanHandling(Region &body) {
  OpBuilder builder(body.front().front().getContext());
  for (Operation &op : llvm::make_early_inc_range(body.front())) {
    if (!isa<arith::MinimumFOp, arith::MaximumFOp>(op))
      continue;
    builder.setInsertionPoint(&op);
    Expr a(builder, op.getLoc(), op.getOperand(0));
    Combiner combiner = isa<arith::MaximumFOp>(op) ? Combiner::Max : Combiner::Min;
    op.getResult(0).replaceAllUsesWith(extremeOf(combiner, a, a.with(op.getOperand(1))));
    op.erase();
  }
}

/// Gives `body` one more element, number `position`, which is 1. Its last addition multiplies by
/// it.
void addByFma(Region &body, unsigned position) {
  Operation *addition = lastAdditionIn(body);
  Location location = addition->getLoc();
  OpBuilder builder(addition);
  Expr a(builder, location, addition->getOperand(0)), b = a.with(addition->getOperand(1));
  Expr one = a.with(body.front().insertArgument(position, a.type(), location));
  addition->getResult(0).replaceAllUsesWith(
      multiplyAdd(isa<arith::SubFOp>(addition) ? -b : b, one, a));
  addition->erase();
}

class TileEmitter {
public:
  TileEmitter(const Kernel &kernel, const Tiling &tiling, ArrayRef<Buffer> inputs, const Box &tile,
              TermArithmetic arithmetic)
      : kernel_(kernel), tiling_(tiling), computation_(tiling.computation), inputs_(inputs),
        tile_(tile), arithmetic_(arithmetic), loops_(tiling.reductionLoops()),
        unrolling_(tiling.unrolling()), rows_(countAlong(tiling.rows)),
        columns_(countAlong(tiling.columns)),
        vectors_(foldsLanes() ? tiling.vectors.count : vectorsIn(tile)),
        identity_(identityOf(
            kernel.builder, kernel.location, computation_.combiner,
            kernel.vectorOf(termOf(cast<ComputeOp>(kernel.op)).getType(), tiling.width))) {
    mlir::IRMapping mapping;
    cast<ComputeOp>(kernel.op).getBody().cloneInto(&body_, mapping);
    if (arithmetic.assumesNumbers)
      dropNanHandling(body_);
    termTakesOne_ =
        arithmetic.one && computation_.combiner != Combiner::Sum && lastAdditionIn(body_);
    if (termTakesOne_)
      addByFma(body_, inputs.size());
  }

  using Store = function_ref<void(const TileRows &)>;

  void emit(Store store) {
    Values totals = reduce(0, tile_, Values(rows_ * columns_ * vectors_, identity_));
    for (int64_t column = 0; column < columns_; ++column) {
      if (foldsLanes())
        storeScalars(totals, column, store);
      else
        storeVectors(totals, column, store);
    }
  }

private:
  /// The place of an accumulator in the tile.
  struct Slot {
    int64_t row, column, vector;
  };

  /// What one step has loaded, by input and by the sides of the slot that it depends on.
  using Loaded = std::map<std::array<int64_t, 4>, Expr>;

  bool foldsLanes() const { return computation_.isReduction(tiling_.vectors.axis); }

  int64_t countAlong(TileSide side) const {
    return side.count == 1 ? 1 : tile_.size[side.axis].fixed();
  }

  int64_t vectorsIn(const Box &box) const {
    const Index &size = box.size[tiling_.vectors.axis];
    return size.isConstant() ? ceilDiv(size.fixed(), tiling_.width) : 1;
  }

  size_t numberOf(Slot slot) const {
    return (slot.row * columns_ + slot.column) * vectors_ + slot.vector;
  }

  Point pointOf(const Box &box, Slot slot) const {
    Point point = moved(box.start, tiling_.rows.axis, slot.row);
    point = moved(std::move(point), tiling_.columns.axis, slot.column);
    return moved(std::move(point), tiling_.vectors.axis, slot.vector * tiling_.width);
  }

  Lanes lanesOf(const Box &box, int64_t vector) const {
    Index left = box.size[tiling_.vectors.axis] - vector * tiling_.width;
    return Lanes::upTo(tiling_.vectors.axis, kernel_.min(left, tiling_.width), tiling_.width);
  }

  // The loops.

  /// Runs the loops from number `level` inwards.
  Values reduce(size_t level, const Box &box, Values totals) {
    if (level == loops_.size())
      return step(box, std::move(totals));
    int64_t axis = loops_[level], size = tiling_.sizeAlong(axis), round = size * unrolling_[level];
    auto take = [&](const Index &start, const Index &count, Values before) {
      Box part = box;
      part.start[axis] = box.start[axis] + start;
      part.size[axis] = count;
      return reduce(level + 1, part, std::move(before));
    };
    auto takeRun = [&](const Index &start, int64_t length, Values before) {
      for (int64_t done = 0; done < length; done += size)
        before = take(start + done, std::min(size, length - done), std::move(before));
      return before;
    };
    auto takeRounds = [&](const Range &rounds, const Values &before) {
      return kernel_.loop(rounds, before, [&](const Index &number, Values carried) {
        return takeRun(number * round, round, std::move(carried));
      });
    };
    const Index &extent = box.size[axis];
    auto [rounds, rest] = kernel_.divide(extent, round);
    totals = blockedSum(kernel_, {0, rounds}, blockingAt(level, rounds.high()), totals, takeRounds);
    if (rest.isConstant())
      return takeRun(rounds * round, rest.fixed(), std::move(totals));
    int64_t unit = axis == tiling_.vectors.axis ? tiling_.width : 1;
    Range units{0, kernel_.divide(rest + (unit - 1), unit).first};
    return kernel_.loop(units, totals, [&](const Index &number, Values carried) {
      return take(rounds * round + number * unit, leftOf(kernel_, rest, number * unit, unit),
                  std::move(carried));
    });
  }

  SumBlocking blockingAt(size_t level, Extent rounds) const {
    if (computation_.combiner != Combiner::Sum || !identity_.isFloat())
      return SumBlocking::none();
    int64_t terms = unrolling_[level];
    for (int64_t axis : ArrayRef(loops_).drop_front(level + 1))
      terms =
          std::min(terms * std::min(tiling_.tripsAlong(axis).highest(), longestRun), longestRun);
    // An open bound has its first block emitted apart, which only an innermost loop repays.
    bool isInnermost = level + 1 == loops_.size();
    return {isInnermost ? rounds : std::min(rounds.highest(), longestRun * longestRun),
            std::max<int64_t>(longestRun / terms, 1)};
  }

  // One step.

  Values step(const Box &box, Values totals) {
    SmallVector<Slot, 16> slots;
    for (int64_t row = 0; row < rows_; ++row)
      for (int64_t column = 0; column < columns_; ++column)
        for (int64_t vector = 0; vector < vectorsIn(box); ++vector)
          slots.push_back({row, column, vector});
    Loaded loaded;
    size_t together = interleavesTerms(body_, kernel_.target) ? slots.size() : 1;
    for (size_t first = 0; first < slots.size(); first += together)
      combineTerms(box, ArrayRef(slots).slice(first, together), loaded, totals);
    return totals;
  }

  /// Computes the terms of `slots` side by side.
  void combineTerms(const Box &box, ArrayRef<Slot> slots, Loaded &loaded, Values &totals) {
    ArrayRef<Buffer> tables =
        ArrayRef(kernel_.arguments).slice(inputs_.size(), computation_.tables.size());
    auto check = [&](Expr holds) { kernel_.check(holds); };
    std::vector<BodyContext> contexts;
    std::vector<Values> elements;
    for (Slot slot : slots) {
      contexts.push_back({tables, pointOf(box, slot), lanesOf(box, slot.vector), check});
      elements.emplace_back();
      for (int64_t input = 0; input < std::ssize(inputs_); ++input)
        elements.back().push_back(elementOf(input, slot, contexts.back(), loaded));
      if (termTakesOne_)
        elements.back().push_back(*arithmetic_.one);
    }
    interleave(kernel_, std::ssize(slots), [&](int64_t n) {
      Expr term = unwrap(emitBody(kernel_, body_, elements[n], contexts[n]));
      size_t number = numberOf(slots[n]);
      totals[number] = accumulate(totals[number], term, contexts[n].lanes);
    });
  }

  Expr elementOf(int64_t input, Slot slot, const BodyContext &context, Loaded &loaded) const {
    const Access &access = computation_.accesses[input];
    Loaded::key_type key{input, access.uses(tiling_.rows.axis) ? slot.row : 0,
                         access.uses(tiling_.columns.axis) ? slot.column : 0,
                         access.uses(tiling_.vectors.axis) ? slot.vector : 0};
    if (auto known = loaded.find(key); known != loaded.end())
      return known->second;
    Point position;
    for (const AffineIndex &index : access.indices)
      position.push_back(indexAt(index, context.point));
    Integers along = access.dimensionsAlong(tiling_.vectors.axis);
    if (along.empty())
      return loaded.emplace(key, inputs_[input].load(position)).first->second;
    Lanes lanes = context.lanes;
    lanes.dimension = along.front();
    lanes.step = access.indices[along.front()].coefficients[tiling_.vectors.axis];
    return loaded.emplace(key, inputs_[input].load(position, lanes)).first->second;
  }

  Expr accumulate(Expr total, Expr term, const Lanes &lanes) const {
    term = kernel_.splat(term, tiling_.width);
    if (foldsLanes())
      term = kernel_.keepFirst(term, lanes.used(), identity_);
    if (arithmetic_.one && !termTakesOne_ && computation_.combiner == Combiner::Sum)
      return multiplyAdd(term, kernel_.splat(*arithmetic_.one, tiling_.width), total);
    if (arithmetic_.assumesNumbers)
      return extremeOf(computation_.combiner, term, total);
    auto product = term.value().getDefiningOp<arith::MulFOp>();
    if (product && computation_.combiner == Combiner::Sum)
      return multiplyAdd(term.with(product.getLhs()), term.with(product.getRhs()), total);
    return vectorCombine(computation_.combiner, total, term);
  }

  // Stores.

  Point resultPoint(Slot slot) const {
    Point point = pointOf(tile_, slot);
    point.truncate(computation_.rank);
    return point;
  }

  void storeVectors(const Values &totals, int64_t column, Store store) const {
    for (int64_t vector = 0; vector < vectors_; ++vector) {
      Values values;
      for (int64_t row = 0; row < rows_; ++row)
        values.push_back(totals[numberOf({row, column, vector})]);
      store({values, resultPoint({0, column, vector}), tiling_.rows.axis, lanesOf(tile_, vector)});
    }
  }

  void storeScalars(const Values &totals, int64_t column, Store store) const {
    for (int64_t row = 0; row < rows_; ++row) {
      Expr total = totals[numberOf({row, column, 0})];
      for (int64_t vector = 1; vector < vectors_; ++vector)
        total =
            vectorCombine(computation_.combiner, total, totals[numberOf({row, column, vector})]);
      total = kernel_.lane(kernel_.acrossLanes(computation_.combiner, total), 0);
      store({{total}, resultPoint({row, column, 0}), 0, oneLane});
    }
  }

  const Kernel &kernel_;
  const Tiling &tiling_;
  const Computation &computation_;
  ArrayRef<Buffer> inputs_;
  const Box &tile_;
  TermArithmetic arithmetic_;
  Integers loops_, unrolling_;
  int64_t rows_, columns_, vectors_; ///< of this tile, which may lie at an edge
  Expr identity_;
  Region body_;
  bool termTakesOne_; ///< a sum makes its own addition the multiply-add
};

using Piece = function_ref<void(const Index &start, const Index &size)>;

/// The last tile of an open axis goes a position, or a masked vector, at a time.
void forEachOpenPiece(const Emitter &emitter, const Tiling &tiling, int64_t axis,
                      const Range &range, Piece piece) {
  Extent extent = tiling.computation.extents[axis];
  int64_t size = tiling.sizeAlong(axis), unit = axis == tiling.vectors.axis ? tiling.width : 1;
  emitter.loop(range, [&](const Index &number) {
    Index start = number * size;
    auto takeRest = [&] {
      Extent rest = extent % size;
      emitter.loop(ceilDiv(rest, unit), [&](const Index &part) {
        piece(start + part * unit, leftOf(emitter, rest, part * unit, unit));
      });
    };
    emitter.ifInside(number, extent / size, [&] { piece(start, size); }, takeRest);
  });
}

} // namespace

Box Box::of(const Computation &computation) {
  Box box{Point(computation.extents.size()), Point(computation.rank, Index(1))};
  llvm::append_range(box.size, computation.reduction());
  return box;
}

void forEachTile(const Emitter &emitter, const Tiling &tiling, ArrayRef<int64_t> axes,
                 ArrayRef<Range> ranges, Box box, function_ref<void(const Box &)> body) {
  if (axes.empty())
    return body(box);
  int64_t axis = axes.front(), size = tiling.sizeAlong(axis);
  auto piece = [&](const Index &start, const Index &count) {
    box.start[axis] = start;
    box.size[axis] = count;
    forEachTile(emitter, tiling, axes.drop_front(), ranges.drop_front(), box, body);
  };
  Extent extent = tiling.computation.extents[axis];
  if (extent.isOpen())
    return forEachOpenPiece(emitter, tiling, axis, ranges.front(), piece);
  emitter.loop(axis == tiling.vectors.axis ? Chunks::fixed(extent, size)
                                           : Chunks::even(extent, size),
               ranges.front(), [&](const Chunk &chunk) { piece(chunk.start, chunk.size); });
}

Index indexAt(const AffineIndex &index, const Point &point) {
  Index sum = index.offset;
  for (int64_t axis : index.axes())
    sum = sum + point[axis] * index.coefficients[axis];
  return sum;
}

void finishRows(const Kernel &kernel, const TileRows &rows) {
  kernel.epilogue().store(rows.values, rows.corner, rows.axis, rows.lanes);
}

void emitTile(const Kernel &kernel, const Tiling &tiling, ArrayRef<Buffer> inputs, const Box &tile,
              TermArithmetic arithmetic, function_ref<void(const TileRows &)> store) {
  auto finish = [&](const TileRows &rows) { finishRows(kernel, rows); };
  TileEmitter(kernel, tiling, inputs, tile, arithmetic).emit(store ? store : finish);
}

} // namespace tenon
