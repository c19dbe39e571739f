// The rows at the edge of a band, which two bands' windows see, are computed twice.
#include "ir/weights/Sparsity.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"
#include "passes/tiling/Parts.h"

namespace tenon {
namespace {

constexpr int64_t rowAxis = 2, mostBands = 64;

/// Fewer bands than this come from the shared cache fast enough.
constexpr int64_t fewestBands = 7;

/// The multiply-adds that it is worth repeating to keep one element in cache.
constexpr int64_t repeatedPerElement = 6;

bool isDense(Operation *op) {
  return llvm::isa_and_nonnull<MatmulOp, ConvOp>(op) && !sparsityOf(op) &&
         viewConstant(op->getOperand(1));
}

/// Of each element of the result of a matmul or a convolution.
int64_t multiplyAddsOf(Operation *op) {
  ArrayRef<Extent> weight = shapeOf(op->getOperand(1));
  return isa<ConvOp>(op) ? countOf(weight.drop_front()) : weight.end()[-2];
}

/// The matmul that alone takes the pixels of `image` as its rows, and makes them narrower.
MatmulOp projectionOf(Value image) {
  Value value = image;
  while (value.hasOneUse() && isa<ReshapeOp, TransposeOp>(*value.user_begin()))
    value = value.user_begin()->getResult(0);
  auto matmul = value.hasOneUse() ? dyn_cast<MatmulOp>(*value.user_begin()) : nullptr;
  bool narrows = isDense(matmul) && matmul.getLhs() == value && rankOf(value) == 2 &&
                 shapeOf(value)[1] == shapeOf(image)[1] && bytesOf(matmul) < bytesOf(image);
  return narrows ? matmul : nullptr;
}

void band(Operation *windows, int64_t bandBytes) {
  Value wide = windows->getOperand(0), result = windows->getResult(0);
  Operation *producer = rootOf(wide).getDefiningOp();
  if (shapeOf(wide)[0] != 1 || bytesOf(wide) < fewestBands * bandBytes || !isDense(producer) ||
      !isOnlyUsedBy(wide, windows))
    return;
  Extent rows = shapeOf(result)[rowAxis], wideRows = shapeOf(wide)[rowAxis];
  Extent height = std::max(rows * bandBytes / bytesOf(wide), ceilDiv(rows, mostBands));

  SmallVector<Part> bands;
  Extent computed = 0;
  for (Extent first = 0; first < rows; first += height) {
    bands.push_back({rowAxis, first, std::min(first + height, rows)});
    std::optional<OperandParts> inputs = operandPartsOf(windows, bands.back());
    if (!inputs)
      return;
    computed += inputs->front()->end - inputs->front()->begin;
  }
  if (bands.size() < 2 ||
      (computed - wideRows) * multiplyAddsOf(producer) > repeatedPerElement * wideRows)
    return;

  SmallVector<Operation *> stretch{producer};
  llvm::append_range(stretch, viewsOf(wide));
  stretch.push_back(windows);
  if (MatmulOp projection = projectionOf(result)) {
    llvm::append_range(stretch, viewsOf(projection.getLhs()));
    stretch.push_back(projection);
    Extent pixels = shapeOf(projection)[0] / rows;
    for (Part &part : bands)
      part = {0, part.begin * pixels, part.end * pixels};
  }
  computeInParts(stretch, Exit{stretch.back()->getResult(0), bands});
}

} // namespace

void bandRows(FuncOp function, int64_t threads) {
  SmallVector<Operation *> all;
  for (Operation &op : function.front()) {
    auto conv = dyn_cast<ConvOp>(op);
    if (isa<PoolOp>(op) || (conv && conv.getGroups() > 1 && shapeOf(conv.getWeight())[1] == 1))
      all.push_back(&op);
  }
  // One of these may be the producer of a later one, but not of an earlier.
  for (Operation *windows : all)
    band(windows, nearBytes(threads));
}

} // namespace tenon
