#include "schedules/emit/Emitter.h"

#include "schedules/emit/VectorMath.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <numeric>

namespace tenon {

int64_t widthOf(Expr value) {
  auto vector = dyn_cast<mlir::VectorType>(value.type());
  return vector ? vector.getNumElements() : 1;
}

Expr Emitter::value(const Index &index) const {
  std::optional<Expr> sum;
  for (const Index::Term &term : index.terms) {
    Expr scaled = term.scale == 1 ? expr(term.value) : expr(term.value) * term.scale;
    sum = sum ? *sum + scaled : scaled;
  }
  if (!sum)
    return Expr::extent(builder, location, builder.getI64Type(), index.constant);
  return index.constant == 0 ? *sum : *sum + index.constant;
}

std::pair<Index, Index> Emitter::divide(const Index &index, Extent by) const {
  if (index.terms.empty())
    return {index.constant / by, index.constant % by};
  Index whole, rest(index.constant);
  for (Index::Term term : index.terms) {
    bool divides = term.scale % by == 0;
    term.scale /= divides ? by : 1;
    (divides ? whole : rest).terms.push_back(term);
  }
  auto isOpen = [](const Index::Term &term) { return term.scale.isOpen(); };
  if (!isFixed({by, rest.constant, rest.low()}) || llvm::any_of(rest.terms, isOpen)) {
    if (!isSurelyAtMost(0, rest.low()))
      return divideOpen(index, by);
    auto [quotient, remainder] = divideOpen(rest, by);
    return {whole + quotient, remainder};
  }

  int64_t divisor = by.fixed(), carried = (rest.low() / divisor).fixed();
  whole = whole + carried;
  rest = rest - carried * divisor;
  if (isSurelyBelow(rest.high(), divisor))
    return {whole, rest};
  // Dividing the constant apart from the terms lets neighbouring addresses share one division.
  int64_t common = divisor;
  for (const Index::Term &term : rest.terms)
    common = std::gcd(common, term.scale.fixed());
  Extent below = rest.constant % common;
  Index steps((rest.constant - below) / common);
  for (Index::Term term : rest.terms) {
    term.scale /= common;
    steps.terms.push_back(term);
  }
  Expr dividend = value(steps), radix = dividend.like(divisor / common);
  return {whole + Index::of(dividend.apply<mlir::arith::DivUIOp>(radix), 0, rest.high() / divisor),
          Index::of(dividend.apply<mlir::arith::RemUIOp>(radix), 0, divisor / common - 1) * common +
              below};
}

std::pair<Index, Index> Emitter::divideOpen(const Index &index, Extent by) const {
  if (isSurelyBelow(index.high(), by))
    return {0, index};
  Expr dividend = value(index), divisor = value(maximum(by, 1));
  return {Index::of(dividend.apply<mlir::arith::DivUIOp>(divisor), 0, index.high() / by),
          Index::of(dividend.apply<mlir::arith::RemUIOp>(divisor), 0, by - 1)};
}

Point Emitter::split(Index index, ArrayRef<Extent> extents) const {
  Point digits(extents.size());
  for (size_t d = extents.size(); d-- > 0;) {
    if (productOf(extents.take_front(d)) == 1) {
      digits[d] = extents[d] == 1 ? 0 : index;
      break;
    }
    std::tie(index, digits[d]) = divide(index, extents[d]);
  }
  return digits;
}

Index Emitter::min(const Index &a, const Index &b) const {
  if (isSurelyAtMost((a - b).high(), 0))
    return a;
  if (isSurelyAtMost(0, (a - b).low()))
    return b;
  if (a.terms.empty() && b.terms.empty())
    return minimum(a.constant, b.constant);
  return Index::of(minimum(value(a), value(b)), minimum(a.low(), b.low()),
                   minimum(a.high(), b.high()));
}

Index Emitter::max(const Index &a, const Index &b) const { return min(a * -1, b * -1) * -1; }

Range Emitter::share(const Index &part, Extent parts, Extent count) const {
  if (parts == count)
    return {part, part + 1};
  Index begin = divide(part * count, parts).first, end = divide((part + 1) * count, parts).first;
  if (parts.isFixed() && count.isFixed())
    return {begin, end};
  return {Index::of(value(begin), 0, count), Index::of(value(end), 0, count)};
}

Index Emitter::startOf(const Chunks &chunks, const Index &number) const {
  if (chunks.extent.isOpen()) {
    Extent count = chunks.count();
    return number * (chunks.extent / count) + min(number, chunks.extent % count);
  }
  auto [larger, smaller] = chunks.groups;
  return number * smaller.size + min(number, larger.count) * (larger.size - smaller.size);
}

void Emitter::loop(const Range &range, function_ref<void(Index)> body) const {
  loop(range, {}, [&](Index index, const Values &) {
    body(std::move(index));
    return Values();
  });
}

Values Emitter::loop(const Range &range, const Values &initial,
                     function_ref<Values(Index, Values)> body) const {
  Index trips = range.end - range.begin;
  if (isSurelyAtMost(trips.high(), 0))
    return initial;
  if (trips.isConstant() && trips.constant == 1)
    return body(range.begin, initial);
  auto wrap = [&](ValueRange values) {
    return Values(llvm::map_range(values, [&](Value carried) { return expr(carried); }));
  };
  Value begin = value(range.begin), end = value(range.end), step = value(1);
  // The body is built after the op, so that a bug in it is not reported through MLIR's frames.
  auto op = mlir::scf::ForOp::create(builder, location, begin, end, step,
                                     SmallVector<Value>(initial.begin(), initial.end()));
  OpBuilder::InsertionGuard guard(builder);
  op.getBody()->clear();
  builder.setInsertionPointToStart(op.getBody());
  Values next = body(Index::of(op.getInductionVar(), range.begin.low(), range.end.high() - 1),
                     wrap(op.getRegionIterArgs()));
  mlir::scf::YieldOp::create(builder, location, SmallVector<Value>(next.begin(), next.end()));
  return wrap(op.getResults());
}

void Emitter::loop(const Chunks &chunks, const Range &range, function_ref<void(Chunk)> body) const {
  if (chunks.extent.isOpen())
    return loopOpen(chunks, range, body);
  int64_t first = 0, start = 0;
  for (Chunks::Group group : chunks.groups) {
    if (group.count > 0)
      loop({max(range.begin, first), min(range.end, first + group.count)},
           [&](const Index &number) {
             body({number, (number - first) * group.size + start, group.size});
           });
    first += group.count;
    start += group.count * group.size;
  }
}

void Emitter::loopOpen(const Chunks &chunks, const Range &range,
                       function_ref<void(Chunk)> body) const {
  loop(range, [&](const Index &number) {
    Index start = chunks.isEven ? startOf(chunks, number) : number * chunks.size;
    Index size = chunks.isEven ? startOf(chunks, number + 1) - start
                               : min(chunks.extent - start, chunks.size);
    Value position = value(start);
    switchOn(size, 1, chunks.largest(), [&](int64_t known) {
      body({number, chunks.isEven ? Index::of(position, 0, chunks.extent - known) : start, known});
    });
  });
}

void Emitter::loop(const Chunks &chunks, function_ref<void(Chunk)> body) const {
  loop(chunks, chunks.count(), body);
}

Values Emitter::unrolledLoop(Extent extent, int64_t unroll, Values initial,
                             function_ref<Values(Index, int64_t, Values)> body) const {
  auto run = [&](const Index &first, int64_t count, Values carried) {
    for (int64_t i = 0; i < count; ++i)
      carried = body(first + i, i, std::move(carried));
    return carried;
  };
  initial = loop(extent / unroll, initial, [&](const Index &round, Values carried) {
    return run(round * unroll, unroll, std::move(carried));
  });
  Extent left = extent % unroll;
  if (left.isFixed())
    return run(extent - left, left.fixed(), std::move(initial));
  return loop({extent - left, extent}, initial, [&](const Index &index, Values carried) {
    return body(index, 0, std::move(carried));
  });
}

void Emitter::ifInside(const Index &index, const Index &extent, function_ref<void()> inside,
                       function_ref<void()> outside) const {
  if (isSurelyAtMost(0, index.low()) && isSurelyBelow((index - extent).high(), 0))
    return inside();
  if (isSurelyBelow(index.high(), 0) || isSurelyAtMost(0, (index - extent).low()))
    return outside ? outside() : void();
  Value position = value(index), bound = value(extent);
  Value test = mlir::arith::CmpIOp::create(builder, location, mlir::arith::CmpIPredicate::ult,
                                           position, bound);
  auto branch = mlir::scf::IfOp::create(builder, location, test, static_cast<bool>(outside));
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(branch.thenBlock());
  inside();
  if (outside) {
    builder.setInsertionPointToStart(branch.elseBlock());
    outside();
  }
}

void Emitter::switchOn(const Index &index, int64_t least, int64_t most,
                       function_ref<void(int64_t)> body) const {
  least = std::max(least, index.low().lowest());
  most = std::min(most, index.high().highest());
  // The largest is tested first, since all but a few pieces have it.
  if (least <= most)
    ifInside(index - most, 1, [&] { body(most); }, [&] { switchOn(index, least, most - 1, body); });
}

Type Emitter::vectorOf(Type element, int64_t width) const {
  return width == 1 ? element : mlir::VectorType::get({width}, element);
}

Expr Emitter::floats(double number) const {
  return Expr::constant(builder, location, vectorOf(builder.getF32Type(), target.lanes), number);
}

Expr Emitter::zeros(Type element) const {
  return Expr::integer(builder, location, vectorOf(element, target.lanes), 0);
}

Expr Emitter::splat(Expr value, int64_t width) const {
  if (widthOf(value) == width)
    return value;
  return expr(
      mlir::vector::BroadcastOp::create(builder, location, vectorOf(value.type(), width), value));
}

Expr Emitter::shuffle(Expr a, Expr b, ArrayRef<int64_t> lanes) const {
  return expr(mlir::vector::ShuffleOp::create(builder, location, a, b, lanes));
}

Expr Emitter::join(ArrayRef<Expr> parts) const {
  if (parts.size() == 1)
    return parts.front();
  Expr low = join(parts.take_front(parts.size() / 2));
  Expr high = join(parts.drop_front(parts.size() / 2));
  return shuffle(low, high, llvm::to_vector(llvm::seq(2 * widthOf(low))));
}

Expr Emitter::lane(Expr vector, int64_t position) const {
  if (!isa<mlir::VectorType>(vector.type()))
    return vector;
  return expr(mlir::vector::ExtractOp::create(builder, location, vector, position));
}

Expr Emitter::firstLanes(const Index &count, int64_t width) const {
  Type i32 = builder.getI32Type();
  auto numbers = mlir::DenseElementsAttr::get(mlir::VectorType::get({width}, i32),
                                              ArrayRef(llvm::to_vector(llvm::seq<int32_t>(width))));
  return expr(mlir::arith::ConstantOp::create(builder, location, numbers)) <
         splat(value(count).to<mlir::arith::TruncIOp>(i32), width);
}

Expr Emitter::keepFirst(Expr vector, const Index &kept, Expr rest) const {
  int64_t width = widthOf(vector);
  if (!kept.isConstant())
    return width == 1 ? vector : select(firstLanes(kept, width), vector, rest);
  int64_t count = kept.fixed();
  if (count >= width)
    return vector;
  auto lanes =
      llvm::map_to_vector(llvm::seq(width), [&](int64_t i) { return i < count ? i : width + i; });
  return shuffle(vector, rest, lanes);
}

Expr Emitter::acrossLanes(Combiner combiner, Expr vector) const {
  int64_t width = widthOf(vector);
  for (int64_t distance = width / 2; distance > 0; distance /= 2) {
    auto swapped = llvm::map_to_vector(llvm::seq(width), [&](int64_t i) { return i ^ distance; });
    vector = vectorCombine(combiner, vector, shuffle(vector, vector, swapped));
  }
  return vector;
}

} // namespace tenon
