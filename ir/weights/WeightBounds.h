// Weights are known ahead of time, and with them how large a sum can get, whatever the activations.
// That makes some narrow arithmetic exact which would otherwise overflow.
#pragma once

#include "ir/target/Dots.h"
#include "ir/weights/WeightMatrix.h"

namespace tenon {

/// Unsigned bytes times weights fit an int16 if the positive weights add up to at most this, and
/// the negative ones likewise.
inline constexpr int largestBoundedSum = 128;

/// The weights of one column for one step of a dot product, and zeros after them.
using StepWeights = std::array<int8_t, 8>;

/// Takes out as few of `weights` as keep every 16-bit sum of the bounded `dot` from overflowing,
/// and gives those: the excess.
StepWeights takeExcess(StepWeights &weights, Dot dot);

/// What follows the panels of a bounded dot product:
/// - For `Dot::MaddubsTwice`, the order: for each word of each step of each panel, where in its run
///   of K it starts.
/// - The number of each panel's first entry, and one past the last.
/// - The entries, column by column, with at least one for each. An entry is a place and the weight
///   that was taken from there. A place is twice the k, which also counts the zeros that fill up
///   each run, plus 1 if the entry is not its column's first.
struct ResidualFormat {
  static constexpr int64_t orderBytes = 2, startBytes = 4, placeBytes = 2,
                           entryBytes = placeBytes + 1;
  static constexpr int64_t deepest = 1 << 15;
};

struct WeightBounds {
  static WeightBounds of(const WeightMatrix &matrix);

  int64_t excess;      ///< how many weights are in excess for `Dot::Maddubs`
  int64_t excessTwice; ///< and for `Dot::MaddubsTwice`
  /// The largest sum of one column's positive weights, or of its negative ones.
  int64_t largestSum;
};

/// On a matmul or a convolution with a constant weight of bytes, where a schedule depends on it.
inline constexpr llvm::StringLiteral weightBoundsAttr = "tenon.weight_bounds";

std::optional<WeightBounds> weightBoundsOf(Operation *kernel);
void setWeightBounds(Operation *kernel, const WeightBounds &bounds);

/// The excess of a kernel's weight over its count of words, to within a factor of about 1.4 so that
/// like layers share their schedules. It is 1 if the weight has no bounds.
double excessShareOf(Operation *kernel, Dot dot);

/// A smaller share costs no less, and counts as this unless it is 0.
inline constexpr double leastExcessShare = 1. / 256;

/// True if the kernel's sums are sure to fit a signed integer of `bits`.
bool sumsFit(Operation *kernel, int bits);

/// The bits that the sums must fit for Winograd's F(`tile`, 3) to be exact. It computes 4 or 576
/// times each sum modulo 2^32, and the powers of two in that factor cannot be undone.
constexpr int winogradSumBits(int64_t tile) { return tile == 2 ? 30 : 26; }

} // namespace tenon
