// How the dense and the sparse products cut a matrix of results: a tile for each work-group, and
// within it a register tile for each work-item.
//
// A work-item's rows are adjacent. Its vectors alternate with its neighbours', so that what they
// load or store in one instruction is one run of memory.
#pragma once

#include "schedules/gpu/Algorithms.h"

namespace tenon::gpu {

/// `batch` matrices of `rows` by `columns`, and the knobs that cut them.
struct Tiling {
  Tiling(int64_t batch, Extent rows, Extent columns, const Schedule &schedule);

  /// "rows", "vectors", "width", "group_rows" and "group_columns".
  static std::vector<Knob> space(Extent rows, Extent columns);

  Extent tileRows() const { return itemRows * groupRows; }
  Extent tileColumns() const { return itemColumns() * groupColumns; }
  Extent itemColumns() const { return vectors * width; }

  /// All but the loads, for `steps` outer products in each work-item.
  Work work(Operation *op, double steps) const;

  int64_t batch;
  Extent rows, columns;
  int64_t itemRows, vectors, width;
  int64_t groupRows, groupColumns; ///< work-items
  int64_t slices;                  ///< work-items that split the depth of one register tile
};

class ItemTile {
public:
  /// Declares the kernel's tiles and work-items.
  ItemTile(WorkGroup &kernel, const Tiling &tiling);

  /// Within the group's tile. They may lie past the end of the matrix.
  Index row(int64_t number) const { return place_[1] * tiling_.itemRows + number; }
  Index column(int64_t vector) const {
    return (place_[2] + vector * tiling_.groupColumns) * tiling_.width;
  }
  Index slice() const { return place_[0]; }
  /// The work-item's number within the group.
  Index item() const;

  Values zeros() const;
  /// As `RegisterTile::accumulate`.
  Values accumulate(Values sums, function_ref<Expr(int64_t)> scalar,
                    function_ref<Expr(int64_t)> vector) const;
  /// Adds up the slices, and finishes the results that lie within the matrix.
  void store(Values sums, const Epilogue &epilogue) const;

  Index matrix, firstRow, firstColumn; ///< of the group's tile

private:
  WorkGroup &kernel_;
  Tiling tiling_;
  Point place_;
  Target target_; ///< with the schedule's vector width
  Emitter emitter_;
};

/// Element `number` of the `count` that start at `first` along dimension 0, loaded in vectors.
Expr loadInVectors(const Emitter &emitter, const Buffer &buffer, const Point &first, int64_t count,
                   int64_t number);

} // namespace tenon::gpu
