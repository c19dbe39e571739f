// An attention, seen as one matrix of queries for each head of keys. The query heads that share
// those keys lie under one another, so that a work-group reads the keys once for all of them.
#pragma once

#include "schedules/AttentionShape.h"
#include "schedules/gpu/Operands.h"

namespace tenon::gpu {

struct HeadsShape : AttentionShape {
  explicit HeadsShape(Operation *attention)
      : AttentionShape(of(attention)), matrices(productOf(batch) * keyHeads),
        rows(group * queries) {}

  Extent matrices, rows;
};

class Head {
public:
  Head(WorkGroup &kernel, Index number);

  /// [rows, key features], [keys, key features] and [value features, keys].
  Operand queries() const;
  Operand keys() const;
  /// Those outside `seen` read as 0, since they may hold anything.
  Operand values(const Range &seen) const;
  /// Of [rows, value features].
  Epilogue result() const;

  /// From the first key that any of so many rows sees to the last.
  Range keysSeenBy(const Index &firstRow, int64_t rows) const;

  /// The scores of `row` against a vector of keys, from its `products` with them. A key that the
  /// row does not see, or that lies past the end, gets -inf.
  Expr scores(Expr products, const Index &row, const Index &firstKey) const;

  /// A power, or a factor that rescales powers, as it may multiply values.
  Expr asWeight(Expr power) const;

  /// The result of `row`, from its `weighted` values, its `largest` score and the `sum` of its
  /// powers.
  Expr finish(Expr weighted, Expr largest, Expr sum, const Index &row) const;

private:
  const Buffer &argument(Value operand) const;
  /// This head's rows of a tensor that has one for each query of each head.
  Buffer rowsOf(const Buffer &tensor) const;
  bool hasBounds() const;
  Range keysSeenBy(const Index &row) const;

  WorkGroup &kernel_;
  mutable AttentionOp op_;
  HeadsShape shape_;
  Index number_;
};

} // namespace tenon::gpu
