// Tiles and fuses an inverted bottleneck by rows:
//
//   expansion (matmul or convolution) -> depthwise convolution or pool -> projection (optional)
//
// The expanded image is then never whole in memory. Tiles overlap: the halo rows that the windows
// of two tiles read are computed twice.
#include "ir/support/Invariant.h"
#include "passes/GraphChoice.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"
#include "passes/tiling/TileAndFuse.h"

#include <set>

namespace tenon {
namespace {

constexpr int64_t rowAxis = 2, mostTiles = 64;

/// An image of fewer tiles than this comes from the shared cache fast enough.
constexpr int64_t fewestTiles = 7;

/// The multiply-adds that it is worth recomputing to keep one element in cache.
constexpr int64_t recomputedPerElement = 6;

bool hasDenseWeight(Operation *op) {
  return llvm::isa_and_nonnull<MatmulOp, ConvOp>(op) && !sparsityOf(op) &&
         viewConstant(op->getOperand(1));
}

/// For each element of the result of a matmul or a convolution.
int64_t multiplyAddsOf(Operation *op) {
  ArrayRef<Extent> weight = shapeOf(op->getOperand(1));
  return isa<ConvOp>(op) ? countOf(weight.drop_front()) : weight.end()[-2].fixed();
}

/// The only user of `image`, if it is a matmul that maps each pixel to fewer channels.
MatmulOp projectionOf(Value image) {
  Value value = image;
  while (value.hasOneUse() && isa<ReshapeOp, TransposeOp>(*value.user_begin()))
    value = value.user_begin()->getResult(0);
  auto matmul = value.hasOneUse() ? dyn_cast<MatmulOp>(*value.user_begin()) : nullptr;
  bool narrows = hasDenseWeight(matmul) && matmul.getLhs() == value && rankOf(value) == 2 &&
                 shapeOf(value)[1] == shapeOf(image)[1] && bytesOf(matmul) < bytesOf(image);
  return narrows ? matmul : nullptr;
}

int64_t rowsOf(Operation *windowed) { return shapeOf(windowed->getResult(0))[rowAxis].fixed(); }

/// Slices of the result of `windowed`.
SmallVector<Slice> tileRows(Operation *windowed, int64_t height) {
  int64_t rows = rowsOf(windowed);
  SmallVector<Slice> tiles;
  for (int64_t first = 0; first < rows; first += height)
    tiles.push_back({rowAxis, first, std::min(first + height, rows)});
  return tiles;
}

/// Whether `windowed` can be computed in `tiles`, and `expansion` would recompute little.
bool hasSmallHalo(Operation *expansion, Operation *windowed, ArrayRef<Slice> tiles) {
  int64_t computedRows = 0;
  for (Slice tile : tiles) {
    std::optional<OperandSlices> inputs = operandSlicesOf(windowed, tile);
    if (!inputs)
      return false;
    computedRows += unwrap(inputs->front()).size().fixed();
  }
  Extent rows = shapeOf(windowed->getOperand(0))[rowAxis];
  return (computedRows - rows) * multiplyAddsOf(expansion) <= recomputedPerElement * rows;
}

/// The height of the tiles that each read about `tileBytes`, or all the rows if tiling would not
/// pay.
int64_t defaultHeight(Operation *expansion, Operation *windowed, int64_t tileBytes) {
  int64_t rows = rowsOf(windowed), bytes = bytesOf(windowed->getOperand(0)).fixed();
  int64_t height = std::max(rows * tileBytes / bytes, ceilDiv(rows, mostTiles));
  bool pays = bytes >= fewestTiles * tileBytes &&
              hasSmallHalo(expansion, windowed, tileRows(windowed, height));
  return pays ? height : rows;
}

/// The default, all the rows, and heights whose tiles read from a quarter to four times
/// `tileBytes`.
SmallVector<int64_t> heightsOf(Operation *windowed, int64_t tileBytes, int64_t byDefault) {
  int64_t rows = rowsOf(windowed), bytes = bytesOf(windowed->getOperand(0)).fixed();
  std::set<int64_t> heights{byDefault, rows};
  for (int64_t count = 2; count <= mostTiles; count *= 2)
    if (4 * bytes >= count * tileBytes && bytes <= 4 * count * tileBytes)
      heights.insert(ceilDiv(rows, count));
  return llvm::to_vector(heights);
}

void tileAndFuseAround(Operation *windowed, int64_t tileBytes, const GraphChooser &chooser) {
  Value expanded = windowed->getOperand(0), result = windowed->getResult(0);
  Operation *expansion = rootOf(expanded).getDefiningOp();
  if (!isFixed(shapeOf(expanded)) || shapeOf(expanded)[0] != 1 || bytesOf(expanded) < tileBytes ||
      bytesOf(result) == 0 || !hasDenseWeight(expansion) || !isOnlyUsedBy(expanded, windowed))
    return;
  MatmulOp projection = projectionOf(result);
  SmallVector<Operation *> site{expansion, windowed};
  if (projection)
    site.push_back(projection);
  int64_t height = defaultHeight(expansion, windowed, tileBytes);
  height = chooser.choose({"tile_rows", site, heightsOf(windowed, tileBytes, height), height});
  SmallVector<Slice> tiles = tileRows(windowed, height);
  if (tiles.size() < 2)
    return;

  SmallVector<Operation *> group{expansion};
  llvm::append_range(group, viewsOf(expanded));
  group.push_back(windowed);
  if (projection && chooser.wants("tile_projection", site, true)) {
    llvm::append_range(group, viewsOf(projection.getLhs()));
    group.push_back(projection);
    // The projection's M runs over pixels.
    int64_t pixelsPerRow = (shapeOf(projection)[0] / shapeOf(result)[rowAxis]).fixed();
    for (Slice &tile : tiles)
      tile = {0, tile.begin * pixelsPerRow, tile.end * pixelsPerRow};
  }
  tileAndFuse(group, LiveOut{group.back()->getResult(0), tiles});
}

} // namespace

void tileAndFuseRows(FuncOp function, const Target &target, const GraphChooser &chooser) {
  SmallVector<Operation *> candidates;
  for (Operation &op : function.front())
    if (isa<PoolOp>(op) || isChannelwiseConv(&op))
      candidates.push_back(&op);
  // Tiling around one erases no later one, so the list stays valid.
  for (Operation *windowed : candidates)
    tileAndFuseAround(windowed, l2BudgetOf(target), chooser);
}

} // namespace tenon
