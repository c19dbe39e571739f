// The rows that a reduction works on at once, and passes along them. A row is the elements along
// the op's axis. Where memory runs along the axis, the group is one row, and the vectors of a step
// are consecutive parts of it. Otherwise each lane has a row of its own, and a step takes one
// element from each.
#pragma once

#include "schedules/emit/Kernel.h"

namespace tenon {

/// One vector of a pass.
struct RowVector {
  Expr x;
  Index slot;     ///< its first lane's place, if the vectors of all steps lay one after another
  int64_t number; ///< among the vectors of its step
  Point point;
  Lanes lanes;
};

/// A statistic of rows, such as their sum, is a vector for each vector of a step. A lane holds the
/// figure for the row that it is on.
class RowGroup {
public:
  /// Vectors run along `laneDimension`. If that is the axis, this is the one row at `origin`, and
  /// otherwise `rows` rows from there. A step has at most `vectors`. Rows whose count is
  /// known only at run time must fit in one vector.
  RowGroup(Kernel &kernel, Point origin, int64_t laneDimension, Index rows, int64_t vectors);

  Extent length() const { return input_.extent(axis_); }

  /// The first element of each row.
  Values firsts() const;

  /// Combines `term` over each row.
  Values reduce(Combiner combiner, function_ref<Expr(const RowVector &)> term) const;

  /// The same for `count` terms in one pass.
  SmallVector<Values, 2> reduce(Combiner combiner, int64_t count,
                                function_ref<Values(const RowVector &)> terms) const;

  /// Finishes and stores a result for each element.
  void storeElements(function_ref<Expr(const RowVector &)> value) const;

  /// Finishes and stores a result for each row.
  void storeRows(const Values &statistic) const;

  /// Finds the range of each row, and stores its two ends along the axis.
  void storeRanges() const;

private:
  bool isOneRow() const { return laneDimension_ == axis_; }
  using Visit = function_ref<Values(const RowVector &, Values carried)>;

  Extent wholeSteps() const { return length() / (isOneRow() ? vectors_ * lanes_ : 1); }
  Lanes lanesOf(int64_t number, const Index &elements) const;

  /// Vector `number` of the `elements` that start at position `first` along the axis.
  RowVector load(const Index &first, int64_t number, const Index &elements) const;

  /// These two visit the vectors of one whole step, and those that are left after the whole steps.
  Values visitStep(const Index &step, Values carried, Visit visit) const;
  Values visitTail(Values carried, Visit visit) const;

  /// Joins accumulators that hold parts of one row.
  Values statisticOf(Combiner combiner, ArrayRef<Expr> accumulators) const;

  Kernel &kernel_;
  const Buffer &input_;
  Point origin_;
  int64_t axis_, laneDimension_, lanes_;
  int64_t vectors_;
  Index stepElements_;
};

} // namespace tenon
