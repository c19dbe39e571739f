// The forms in which a kernel can ask for its weight, its second operand, to be stored.
// Each sees the weight as matrices of K input by N output features (see `weightMatrix`).
#pragma once

#include "ir/Schedule.h"
#include "ir/weights/Constants.h"

#include "ir/AttributeEnums.h.inc"

#include <variant>

namespace tenon {

/// How a weight's elements are stored. A narrow type is used only where it loses nothing.
struct Narrowing {
  Storage storage = Storage::Float32;
  int64_t bias = 0; ///< what is added to a stored Int8
};

/// The narrowest storage that holds every element of a float32 constant exactly.
Narrowing narrowingOf(Value weight);

Type storedType(OpBuilder &builder, Storage storage);

/// Column panels: [groups][N / width][K][width], with zeros after the last column of each group.
struct PanelPacking {
  int64_t width;
  int64_t groups = 1; ///< a convolution's groups split N, and a matmul's batch comes before them
  Narrowing narrowing;
};

/// [N / width][transformed filters][groups of taps][input channels][width]: see WinogradAxis.h.
struct WinogradPacking {
  int64_t width;
  int64_t tile;
};

/// Bytes in column panels: [groups][N / width][steps][width / lanes][words][lanes][depth], with the
/// words and the depth of `dot`. K is cut into runs, and zeros fill each up to whole steps.
///
/// If `dot` is bounded, the weights are clipped to its bound, and the residual of WeightBounds.h
/// follows.
struct DotPacking {
  Dot dot;
  int64_t width, lanes;
  int64_t groups;
  int64_t run; ///< divides K
};

/// The three arrays of `tenon.bsr`. K is cut into sections of `depth`, and N into block rows.
/// - `values`: each stored block as [columns][rows], ordered by section, block row and position.
/// - `columns`: each block's first k, unsigned. The last block of a row is moved back to end at K.
/// - `starts`: the row pointers, that is the first block of each block row, section by section, and
///   one past the last block. Then come `parts` + 1 bounds for load balancing: they divide N, in
///   units of `span`, into `parts` ranges that hold about equally many blocks.
///
/// With a `dot`, the columns of a row's blocks are stored in groups, of as many as make a word:
/// `values` holds [rows][depth] for each such group, `columns` its `depth` ks, and `starts` counts
/// groups. Columns of zeros fill the gaps.
struct BsrPacking {
  int64_t rows, columns;
  int64_t depth;
  int64_t span; ///< a multiple of `rows`
  int64_t parts;
  Dot dot = Dot::None;
};

using Packing = std::variant<PanelPacking, WinogradPacking, DotPacking, BsrPacking>;

/// A weight's layout as [batch, K, N]. For a convolution, K runs over the window and then, fastest,
/// the input channels of a group.
Layout weightMatrix(Operation *kernel, const Layout &weight);

/// The weight of a matmul or convolution as `weightMatrix` sees it, if it is a float32 constant
/// that no batch dimension repeats.
std::optional<ConstantView> constantWeight(Operation *kernel);

/// The same for a constant of float32 or of bytes.
std::optional<ConstantView> packableWeight(Operation *kernel);

/// True for a matmul or convolution of 8-bit operands.
bool multipliesBytes(Operation *kernel);
/// Whether the first operand of such a kernel is unsigned.
bool hasUnsignedInput(Operation *kernel);

} // namespace tenon
