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
    return Expr::integer(builder, location, builder.getI64Type(), index.constant);
  return index.constant == 0 ? *sum : *sum + index.constant;
}

std::pair<Index, Index> Emitter::divide(const Index &index, Extent by) const {
  int64_t divisor = by.fixed();
  Index whole, rest(index.constant);
  for (Index::Term term : index.terms) {
    bool divides = term.scale % divisor == 0;
    term.scale /= divides ? divisor : 1;
    (divides ? whole : rest).terms.push_back(term);
  }
  int64_t carried = llvm::divideFloorSigned(rest.low(), divisor);
  whole = whole + carried;
  rest = rest - carried * divisor;
  if (rest.high() < divisor)
    return {whole, rest};

  // Dividing the constant apart from the terms lets neighbouring addresses share one division.
  int64_t common = divisor;
  for (const Index::Term &term : rest.terms)
    common = std::gcd(common, term.scale);
  int64_t below = llvm::mod(rest.constant, common);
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

Point Emitter::split(Index index, ArrayRef<Extent> extents) const {
  Point digits(extents.size());
  for (size_t d = extents.size(); d-- > 0;) {
    if (countOf(extents.take_front(d)) == 1) {
      digits[d] = extents[d] == 1 ? 0 : index;
      break;
    }
    std::tie(index, digits[d]) = divide(index, extents[d]);
  }
  return digits;
}

Index Emitter::min(const Index &a, const Index &b) const {
  if ((a - b).high() <= 0)
    return a;
  if ((a - b).low() >= 0)
    return b;
  return Index::of(minimum(value(a), value(b)), std::min(a.low(), b.low()),
                   std::min(a.high(), b.high()));
}

Index Emitter::max(const Index &a, const Index &b) const { return min(a * -1, b * -1) * -1; }

Range Emitter::share(const Index &part, int64_t parts, Extent count) const {
  return {divide(part * count, parts).first, divide((part + 1) * count, parts).first};
}

Index Emitter::startOf(const Chunks &chunks, const Index &number) const {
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
  if (trips.high() <= 0)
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
  int64_t left = (extent % unroll).fixed();
  return run(extent - left, left, std::move(initial));
}

void Emitter::ifInside(const Index &index, Extent extent, function_ref<void()> inside,
                       function_ref<void()> outside) const {
  if (index.low() >= 0 && index.high() < extent)
    return inside();
  if (index.high() < 0 || index.low() >= extent)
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

Expr Emitter::lane(Expr vector, int64_t position) const {
  if (!isa<mlir::VectorType>(vector.type()))
    return vector;
  return expr(mlir::vector::ExtractOp::create(builder, location, vector, position));
}

Expr Emitter::keepFirst(Expr vector, int64_t count, Expr rest) const {
  int64_t width = widthOf(vector);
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
