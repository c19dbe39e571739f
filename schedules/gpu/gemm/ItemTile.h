// How the dense and the sparse GEMMs cut their result: a tile for each work-group, and within it a
// register tile for each work-item.
//
// A work-item's rows are adjacent. Its vectors are interleaved with those of its neighbours, so
// that their loads and stores coalesce.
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

/// How the sum over K of one tile is shared out. CUTLASS calls these sliced-K and split-K.
struct SplitK {
  int64_t slices = 1; ///< work-items of one group, which add up their sums in local memory
  int64_t splits = 1; ///< work-groups, whose sums a second launch adds up
};

/// How `batch` result matrices of [m, n] are cut into tiles.
struct GemmTiling {
  GemmTiling(Extent batch, Extent m, Extent n, const TileKnobs<int64_t> &knobs, SplitK splitK = {});

  int64_t tileRows() const { return itemRows * groupRows; }
  int64_t tileColumns() const { return itemColumns() * groupColumns; }
  int64_t itemColumns() const { return vectors * width; }
  int64_t items() const { return groupRows * slices * groupColumns; }
  Shape tiles() const { return {batch, ceilDiv(m, tileRows()), ceilDiv(n, tileColumns())}; }

  /// The splits that a run uses. With open sizes they fall below `splits` as the tiles outgrow
  /// their typical count, since the tiles then fill the device by themselves.
  Extent runtimeSplits() const;
  int64_t fewestSplits() const { return isFixed({batch, m, n}) ? splits : 1; }

  /// The work of `steps` steps along K in each work-item. The caller adds the loads of A and B.
  Work work(Workload workload, double steps, SumBlocking blocking = SumBlocking::none()) const;

  Extent batch, m, n;
  int64_t itemRows, vectors, width;
  int64_t groupRows, groupColumns; ///< work-items
  int64_t slices, splits;          ///< as in `SplitK`
};

class ItemTile {
public:
  /// Declares the kernel's work-groups and work-items.
  ItemTile(WorkGroup &kernel, const GemmTiling &tiling);

  /// This work-item's rows and columns within the group's tile. They may lie past the matrix's end.
  Index row(int64_t number) const { return place_[0] * tiling_.itemRows + number; }
  Index column(int64_t vector) const {
    return (place_[2] + vector * tiling_.groupColumns) * tiling_.width;
  }
  Index slice() const { return place_[1]; }
  /// The work-items that have the same rows, if there is one slice.
  Team rowTeam() const { return {place_[2], tiling_.groupColumns, place_[0], tiling_.groupRows}; }
  /// This group's part of the steps of a sum.
  Range shareOf(const Range &steps) const;
  const GemmTiling &tiling() const { return tiling_; }

  Values zeros() const;
  /// One step of the micro-kernel.
  Values step(Values accumulators, function_ref<Expr(int64_t row)> a,
              function_ref<Expr(int64_t vector)> b) const;
  /// Adds up the slices, applies `epilogue` and stores. If K is split among work-groups, it stores
  /// partial sums instead, and the second launch applies the epilogue.
  void store(Values accumulators, const Epilogue &epilogue) const;
  /// Stores those of `results` that lie within the matrix through `epilogue`, with no reduction.
  void storeTile(Values results, const Epilogue &epilogue) const;

  Index split, matrix, firstRow, firstColumn; ///< of the group's tile

private:
  WorkGroup &kernel_;
  GemmTiling tiling_;
  Point place_;
  MicroKernel micro_;
};

/// The buffer between the two launches of a split K: [splits, batch, m, n].
Buffer partialSums(WorkGroup &kernel, const GemmTiling &tiling);

/// For a second launch: a work-item for each vector of the results.
void forEachResultVector(WorkGroup &kernel, const GemmTiling &tiling,
                         function_ref<void(const Index &matrix, const Point &, Lanes)> body);

/// Element `number` of the `count` that start at `first` along dimension 0, loaded in vectors.
Expr loadInVectors(const Emitter &emitter, const Buffer &buffer, const Point &first, int64_t count,
                   int64_t number);

} // namespace tenon::gpu
