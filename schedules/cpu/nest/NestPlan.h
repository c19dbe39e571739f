// The loops that a schedule of "nest" stands for. LoopNest.cpp has a sketch of them.
#pragma once

#include "schedules/Knobs.h"
#include "schedules/nest/Tiling.h"

namespace tenon {

template <typename T>
struct NestKnobs {
  T vectorAxis, vectors; ///< the three sides of the register tile
  T rowAxis, rows;
  T columnAxis, columns;
  T innerAxis; ///< the reduction axis of the innermost loop
  T unroll;    ///< steps in that loop's body
  T kept;      ///< the input whose axes go outermost, so that its panel stays in cache
  T staging;   ///< 1 copies that panel into scratch, with the vectors side by side
  T band;      ///< the most tiles that the longest inner loop takes at a time; 0 for all
  T depth;     ///< the length of the sections of the longest reduction axis; 0 for just one
  T scan;      ///< 1 looks for NaNs first, so that a minimum or a maximum need not
  T fma;       ///< 1 moves an addition of each term to the multiply-adders
  T tasks;

  void forEach(auto &&knob) {
    knob("vector_axis", vectorAxis);
    knob("vectors", vectors);
    knob("row_axis", rowAxis);
    knob("rows", rows);
    knob("column_axis", columnAxis);
    knob("columns", columns);
    knob("inner_axis", innerAxis);
    knob("unroll", unroll);
    knob("kept", kept);
    knob("staging", staging);
    knob("band", band);
    knob("depth", depth, Optional{});
    knob("scan", scan);
    knob("fma", fma);
    knob("tiles", tasks);
  }
};

/// The register tile of `knobs`. `computation` is that of `op`.
Tiling tilingOf(ComputeOp op, const Computation &computation, const NestKnobs<int64_t> &knobs,
                const Target &target);

/// Whether a copy of a panel of `access` can have the vectors of `tiling` side by side.
bool canStage(const Tiling &tiling, const Access &access);

/// Whether `access` is of a constant that is laid out in such panels when compiling.
bool isPacked(const Tiling &tiling, const Access &access);

struct NestPlan {
  NestPlan(const Tiling &tiling, const NestKnobs<int64_t> &knobs);

  /// How many bands `bandAxis` is cut into.
  Extent bands() const;

  /// The length of each section of `sectionAxis` but the last, and how many there are in all.
  Extent depth() const;
  Extent sections() const;

  /// The pieces of work that tasks share: the batch axes' tiles, the bands, the outer axes' tiles.
  Shape grid() const;

  bool isStaged(const Access &access) const;

  /// The extents of the part of `access` that one tile reads in one section.
  Shape panelOf(const Access &access) const;

  Tiling tiling;
  NestKnobs<int64_t> knobs;
  Integers batch; ///< the axes of the result that every input has
  Integers outer; ///< the others that the kept input has
  Integers inner; ///< the rest, along which its panel is used again
  std::optional<int64_t> bandAxis;
  int64_t sectionAxis;
};

} // namespace tenon
