// How the dense and the sparse GEMMs cut their result: a tile for each work-group, and within it a
// register tile for each work-item.
//
// A work-item's rows are adjacent. Its vectors alternate with its neighbours', so that what they
// load or store in one instruction is one run of memory.
#pragma once

#include "schedules/emit/MicroKernel.h"
#include "schedules/gpu/GpuAlgorithm.h"

namespace tenon::gpu {

template <typename T>
struct TileKnobs {
  T rows;         ///< of a work-item's register tile
  T vectors;      ///< in each of those rows
  T width;        ///< floats in a vector
  T groupRows;    ///< work-items of a group along M
  T groupColumns; ///< and along N

  void forEach(auto &&knob) {
    knob("rows", rows);
    knob("vectors", vectors);
    knob("width", width);
    knob("group_rows", groupRows);
    knob("group_columns", groupColumns);
  }
};

TileKnobs<KnobValues> tileSpace(Extent m, Extent n);

/// Numbers of work-groups among which to split a sum of `terms`.
KnobValues splitsFor(Extent terms);

/// Who shares the K of one result.
struct Sharers {
  int64_t slices = 1; ///< work-items of a group
  int64_t splits = 1; ///< work-groups
};

/// `batch` results of [m, n], and how they are cut.
struct Tiling {
  Tiling(Extent batch, Extent m, Extent n, const TileKnobs<int64_t> &knobs, Sharers sharers = {});

  int64_t tileRows() const { return itemRows * groupRows; }
  int64_t tileColumns() const { return itemColumns() * groupColumns; }
  int64_t itemColumns() const { return vectors * width; }
  int64_t items() const { return groupRows * slices * groupColumns; }
  Shape tiles() const { return {batch, ceilDiv(m, tileRows()), ceilDiv(n, tileColumns())}; }

  /// `splits` at the typical sizes, and fewer where more tiles fill the device by themselves.
  Extent splitsAtHand() const;
  int64_t fewestSplits() const { return isFixed({batch, m, n}) ? splits : 1; }

  /// Everything but the operands' loads, if each work-item makes `steps` steps along K.
  Work work(Workload workload, double steps, SumBlocking blocking = SumBlocking::none()) const;

  Extent batch, m, n;
  int64_t itemRows, vectors, width;
  int64_t groupRows, groupColumns; ///< work-items
  int64_t slices, splits;          ///< as in `Sharers`
};

class ItemTile {
public:
  /// Declares the kernel's work-groups and work-items.
  ItemTile(WorkGroup &kernel, const Tiling &tiling);

  /// Within the group's tile. They may lie past the end of the matrix.
  Index row(int64_t number) const { return place_[0] * tiling_.itemRows + number; }
  Index column(int64_t vector) const {
    return (place_[2] + vector * tiling_.groupColumns) * tiling_.width;
  }
  Index slice() const { return place_[1]; }
  /// The work-items that have the same rows, if there is one slice.
  Team rowTeam() const { return {place_[2], tiling_.groupColumns, place_[0], tiling_.groupRows}; }
  /// This group's part of the steps of a sum.
  Range shareOf(const Range &steps) const;
  const Tiling &tiling() const { return tiling_; }

  Values zeros() const;
  /// One step of the micro-kernel.
  Values step(Values accumulators, function_ref<Expr(int64_t row)> a,
              function_ref<Expr(int64_t vector)> b) const;
  /// Adds up the slices, and finishes the results. If K is split, it leaves that to the second
  /// launch.
  void store(Values accumulators, const Epilogue &epilogue) const;
  /// Gives `epilogue` the results that lie within the matrix, as they are.
  void storeThrough(Values results, const Epilogue &epilogue) const;

  Index split, matrix, firstRow, firstColumn; ///< of the group's tile

private:
  WorkGroup &kernel_;
  Tiling tiling_;
  Point place_;
  MicroKernel micro_;
};

/// What each split adds to each result: [splits, batch, m, n].
Buffer partialSums(WorkGroup &kernel, const Tiling &tiling);

/// For a second launch: a work-item for each vector of the results.
void forEachResultVector(WorkGroup &kernel, const Tiling &tiling,
                         function_ref<void(const Index &matrix, const Point &, Lanes)> body);

/// Element `number` of the `count` that start at `first` along dimension 0, loaded in vectors.
Expr loadInVectors(const Emitter &emitter, const Buffer &buffer, const Point &first, int64_t count,
                   int64_t number);

} // namespace tenon::gpu
