// The row of a reduction, a softmax or a normalisation that a team of work-items takes, or the
// team's part of a row that several work-groups share.
//
// A row is the elements along the op's axis. For loads to coalesce, there are two arrangements. If
// the axis is contiguous in memory, a team's members are neighbouring work-items. If it is not,
// neighbouring work-items take neighbouring rows, and each lane of a vector is a row of its own.
#pragma once

#include "schedules/gpu/GpuAlgorithm.h"

namespace tenon::gpu {

template <typename T>
struct RowKnobs {
  T members; ///< work-items that share a row
  T width;   ///< floats in a vector
  T items;   ///< work-items in a group, at most
  T splits;  ///< work-groups that share a row

  void forEach(auto &&knob) {
    knob("members", members);
    knob("width", width);
    knob("items", items);
    knob(splitsKnob, splits, Optional{});
  }
};

/// A statistic of a row, such as its sum, is returned in every lane that belongs to that row.
class Row {
public:
  /// Declares the kernel's work-groups and work-items. If the row is split, each part passes
  /// that many `statistics` to the second launch.
  Row(WorkGroup &kernel, const RowKnobs<int64_t> &knobs, int64_t statistics);

  bool isSplit() const { return splits_ > 1; }
  Extent length() const { return input_.extent(axis_); }
  Expr first() const;

  // The team's part, which is all of a row that is not split.

  /// How many elements it has.
  Expr count() const;
  /// Reduces `term` of each element, across the team.
  Expr reduce(Combiner combiner, function_ref<Expr(Expr)> term) const;
  /// 0 if it is empty.
  Expr mean(function_ref<Expr(Expr)> term) const;
  void storeEach(function_ref<Expr(Expr)> value) const;

  // From the first launch to the second.

  void storePartials(const Values &statistics) const;
  /// The statistics that the first launch stored for one part.
  Values loadPartials(const Index &part) const;
  /// Reduces `term` of each part's statistics, across the team.
  Expr reduceParts(Combiner combiner, function_ref<Expr(const Values &)> term) const;

  void storeTotal(Expr total) const;

private:
  /// The elements of the row in a vector.
  int64_t step() const { return isContiguous_ ? lanes_.width : 1; }
  /// The rows in a vector.
  int64_t height() const { return lanes_.width / step(); }

  Expr splat(Expr value) const { return kernel_.splat(value, lanes_.width); }
  /// `value` with one lane for each row that it covers.
  Expr onePerRow(Expr value) const { return isContiguous_ ? kernel_.lane(value, 0) : value; }
  Point pointOf(const Index &vector) const { return moved(origin_, axis_, vector * step()); }
  Expr load(const Index &vector) const { return splat(input_.load(pointOf(vector), lanes_)); }

  /// This member's combination of `term` for its share of `range`, which has at most `most`.
  Expr reduceOwn(Combiner combiner, const Range &range, Extent most,
                 function_ref<Expr(const Index &)> term) const;
  void inFirstMember(function_ref<void()> body) const;

  WorkGroup &kernel_;
  const Buffer &input_;
  int64_t axis_, splits_;
  bool isContiguous_;
  Lanes lanes_;
  Team team_;
  Extent rows_; ///< counted in vectors, if the lanes run across rows
  Index number_, split_;
  Point origin_;
  Range part_ = 0;                 ///< in vectors
  std::optional<Buffer> partials_; ///< of this row: [splits, statistics, height]
};

} // namespace tenon::gpu
