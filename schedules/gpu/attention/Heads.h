// An attention, seen as one matrix of queries for each head of keys. The query heads that share
// those keys are stacked as further rows, so that a work-group reads the keys once for all of them.
#pragma once

#include "schedules/AttentionShape.h"
#include "schedules/gpu/gemm/Operands.h"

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
  /// The values of keys outside `seen` read as 0, since that part of a cache may hold anything.
  Operand values(const Range &seen) const;
  /// Of [rows, value features].
  Epilogue result() const;

  /// The smallest range that holds every key which the `rows` rows from `firstRow` on attend to.
  Range keysSeenBy(const Index &firstRow, int64_t rows) const;

  /// The scores of `row` against a vector of keys, from its `products` with them. A key that the
  /// row does not see, or that lies past the end, gets -inf.
  Expr scores(Expr products, const Index &row, const Index &firstKey) const;

  /// `weight`, but 0 in place of NaN if the op has `zero_nan`, as PyTorch's exports do.
  Expr zeroIfNan(Expr weight) const;

  /// The result of `row`, from its `weighted` values, its `largest` score and the `sum` of its
  /// exponentials.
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
