// log softmax(x) = (x - max) - log1p(rest), where `rest` sums exp(x - max) over all elements but
// one largest. That one's term is 1, and stays out of the sum so as not to swamp the small ones.
#include "compiler/onnx/tensors/Kernels.h"
#include "compiler/onnx/tensors/Known.h"
#include "compiler/onnx/tensors/Views.h"

namespace tenon::onnx {
namespace {

/// The `max` and the `rest` of each of some groups of elements.
struct Groups {
  Tensor largest, rest;
};

/// Summarises the rows of `x` in groups of a few evenly spaced elements, reading `x` only once.
Groups groupsOfRows(const Tensor &x) {
  constexpr int64_t groupSize = 8;
  Tensor rows = merge(x, 0, x.rank() - 1);
  Extent length = rows.extent(1), groups = ceilDiv(length, groupSize);
  Shape grid{rows.extent(0), groups};
  Tensor both = program(grid, rows, ResultType{x.type, joined({2}, grid)}, [&](const Body &body) {
    Expr row = body.index(0), group = body.index(1);
    auto member = [&](int64_t number) {
      Expr column = group + number * groups;
      if (isSurelyAtMost((number + 1) * groups, length))
        return body.read(body.tables[0], {row, column});
      Expr element = body.read(body.tables[0], {row, minimum(column, length - 1)});
      return select(column < length, element, element.like(-HUGE_VAL));
    };
    // A knockout: the winner of each pair joins the end of the queue. A NaN ends up on either side.
    SmallVector<Expr> queue = llvm::map_to_vector(llvm::seq(groupSize), member), losers;
    for (size_t next = 0; next + 1 < queue.size(); next += 2) {
      Expr a = queue[next], b = queue[next + 1], secondWins = a < b;
      losers.push_back(select(secondWins, a, b));
      queue.push_back(select(secondWins, b, a));
    }
    Expr largest = queue.back(), zero = largest.like(0);
    Expr shift = select(equal(largest, -HUGE_VAL), zero, largest), rest = exp(losers[0] - shift);
    for (Expr loser : llvm::drop_begin(losers))
      rest = rest + exp(loser - shift);
    body.write(largest, body.tables[1], {body.integer(0), row, group});
    body.write(rest, body.tables[1], {body.integer(1), row, group});
  })[0];
  both = regroup(both, 1, 2, x.shape().drop_back());
  return {pick(both, 0, 0), pick(both, 0, 1)};
}

} // namespace

Tensor logSoftmax(const Tensor &x, int64_t axis) {
  constexpr int64_t longRow = 256;
  require(isFloat(x.type), "it needs floats, but was given {0}", nameOf(x.type));
  bool hasLongRows = x.axis(axis) == x.rank() - 1 && x.extent(axis).typical() >= longRow;
  Groups groups =
      hasLongRows ? groupsOfRows(x) : Groups{x, fill(*x.graph, x.type, Shape(x.rank(), 1), 0)};
  Tensor largest = reduce(Combiner::Max, groups.largest, axis);
  Tensor rest = mapReduce(Combiner::Sum, x.type, {groups.largest, largest, groups.rest}, axis,
                          [](ArrayRef<Expr> it) {
                            Expr gap = it[0] - it[1];
                            return select(equal(gap, 0), it[2], (1 + it[2]) * exp(gap));
                          });
  Tensor ties =
      mapReduce(Combiner::Sum, x.type, {groups.largest, largest}, axis, [](ArrayRef<Expr> it) {
        return select(equal(it[0], it[1]), it[0].like(1), it[0].like(0));
      });
  return x - largest -
         map(rest, ties, [](Expr sum, Expr count) { return log1p(sum + (count - 1)); });
}

} // namespace tenon::onnx
