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

/// `batch` results of [m, n], and how they are cut.
struct Tiling {
  Tiling(Extent batch, Extent m, Extent n, const TileKnobs<int64_t> &knobs, int64_t slices = 1);

  int64_t tileRows() const { return itemRows * groupRows; }
  int64_t tileColumns() const { return itemColumns() * groupColumns; }
  int64_t itemColumns() const { return vectors * width; }

  /// Everything but the operands' loads, if each work-item makes `steps` steps along K.
  Work work(Workload workload, double steps) const;

  Extent batch, m, n;
  int64_t itemRows, vectors, width;
  int64_t groupRows, groupColumns; ///< work-items
  int64_t slices;                  ///< work-items that share one register tile, and split its K
};

class ItemTile {
public:
  /// Declares the kernel's work-groups and work-items.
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
  /// One step of the micro-kernel.
  Values step(Values accumulators, function_ref<Expr(int64_t row)> a,
              function_ref<Expr(int64_t vector)> b) const;
  /// Adds up the slices, and finishes the results that lie within the matrix.
  void store(Values accumulators, const Epilogue &epilogue) const;

  Index matrix, firstRow, firstColumn; ///< of the group's tile

private:
  WorkGroup &kernel_;
  Tiling tiling_;
  Point place_;
  MicroKernel micro_;
};

/// Element `number` of the `count` that start at `first` along dimension 0, loaded in vectors.
Expr loadInVectors(const Emitter &emitter, const Buffer &buffer, const Point &first, int64_t count,
                   int64_t number);

} // namespace tenon::gpu
