// Winograd's minimal filtering along one axis of a convolution. A patch of `tile` outputs is
//
//   y = A' (G g * B' d)
//
// where g is the filter, d the input, and * multiplies position by position. The matrices are those
// of Toom-Cook: G evaluates the filter at the points 0, 1, -1, 2, -2, 1/2, -1/2 (as many as are
// needed) and infinity, and B' interpolates.
//
// More points round worse, so a long filter is cut into groups of taps, which count as more input
// channels. With a stride, a group takes every stride-th tap. Three taps of stride 2 would leave
// the middle one alone in its group, so that tap is instead multiplied plainly, at a position for
// each output.
#pragma once

#include "ir/Ops.h"

namespace tenon {

/// A small matrix, row by row.
using Coefficients = std::vector<std::vector<double>>;

struct WinogradAxis {
  /// The vertical and the horizontal axis of a convolution. One of one dimension is a single row.
  static std::array<WinogradAxis, 2> of(ConvOp conv, int64_t tile);

  WinogradAxis(int64_t taps, int64_t stride, int64_t wantedTile, int64_t mostPoints);

  int64_t points() const { return tile + length - 1; }
  int64_t positions() const { return points() + (hasLoneTap ? tile : 0); }
  /// Each point has a transformed filter of its own, and the lone tap's positions share one more.
  int64_t filters() const { return points() + (hasLoneTap ? 1 : 0); }

  int64_t groups() const { return parts * phases; }
  int64_t firstTapOf(int64_t group) const {
    return group / phases * length * stride + group % phases;
  }

  /// How many inputs `outputs` in a row read, with those that meet the zeros after a short group.
  template <typename Count>
  Count reach(const Count &outputs) const {
    return (outputs + (parts * length - 2)) * stride + phases;
  }

  /// Whether a patch with fewer `outputs` than the tile still needs `position`.
  bool uses(int64_t position, int64_t outputs) const;

  /// G, as [filters, taps].
  Coefficients filterTransform(int64_t group) const;
  /// B', as [positions, inputs from a group's first tap on]. Unused positions have zeros.
  Coefficients dataTransform(int64_t outputs) const;
  /// A', as [outputs, positions].
  Coefficients resultTransform(int64_t outputs) const;

  int64_t taps, stride;
  int64_t tile; ///< 1 if neighbouring windows share no input
  bool hasLoneTap;
  int64_t phases; ///< groups that start at adjacent taps
  int64_t parts;  ///< that each phase is cut into
  int64_t length; ///< the taps in a group
};

} // namespace tenon
