// A language model often gathers its embeddings from the weight of its last matmul. Column panels
// are only a layout of that weight, so the gather can read them, and the module stores it once.
#include "passes/lowering/packing/TiedTables.h"

#include "ir/Choices.h"
#include "ir/support/Invariant.h"
#include "passes/Rewriting.h"

namespace tenon {
namespace {

/// Whether the panels in `data` hold the rows of `table` [N, K] as their columns.
bool holdsRowsOf(const ConstantView &table, Value data, int64_t width) {
  Shape shape = table.layout.shape();
  int64_t size = table.elementBytes;
  if (productOf(shapeOf(data)) != roundUp(shape[0], width) * shape[1])
    return false;
  const char *first = table.data + table.layout.offset.fixed() * size;
  ConstantView panels = unwrap(viewConstant(data));
  std::vector<int64_t> rows = table.offsetsAlong(0), columns = table.offsetsAlong(1);
  int64_t depth = std::ssize(columns), step = panels.layout.isUniformAlong(0) ? 0 : size;
  for (int64_t n = 0; n < std::ssize(rows); ++n)
    for (int64_t k = 0; k < depth; ++k)
      if (std::memcmp(first + (rows[n] + columns[k]) * size,
                      panels.data + ((n / width * depth + k) * width + n % width) * step,
                      size) != 0)
        return false;
  return true;
}

/// The table gets the panels' columns of zeros as further rows, which nothing reads.
void readFromPanels(MapOp gather, mlir::OpOperand &table, Value data, int64_t width) {
  Value original = table.get();
  Extent panels = ceilDiv(shapeOf(original)[0], width), depth = shapeOf(original)[1];
  if (gather->isBeforeInBlock(data.getDefiningOp()))
    data.getDefiningOp()->moveBefore(gather);
  OpBuilder builder(gather);
  GraphBuilder graph(builder, gather.getLoc());
  Value rows = graph.transpose(graph.reshape(data, {panels, depth, width}), {0, 2, 1});
  table.set(graph.reshape(rows, {panels * width, depth}));
  gather.getBody().getArgument(table.getOperandNumber()).setType(table.get().getType());
  if (original.use_empty())
    eraseWithOperands(original.getDefiningOp());
}

} // namespace

void shareTiedTables(FuncOp function) {
  SmallVector<MapOp> gathers;
  llvm::copy_if(function.getOps<MapOp>(), std::back_inserter(gathers),
                [](MapOp map) { return !map.getTables().empty(); });
  for (MatmulOp matmul : opsOf<MatmulOp>(function)) {
    std::optional<Packing> packing = choiceOf(matmul).preferences.packing;
    const auto *panels = packing ? std::get_if<PanelPacking>(&*packing) : nullptr;
    if (!panels || rankOf(matmul) != 2)
      continue;
    Value data = matmul.getRhs().getDefiningOp<PackedOp>().getData();
    Shape transposed(llvm::reverse(shapeOf(matmul.getRhs())));
    for (MapOp gather : gathers) {
      for (mlir::OpOperand &table : gather.getTablesMutable()) {
        if (shapeOf(table.get()) != ArrayRef(transposed) ||
            elementOf(table.get()) != elementOf(data))
          continue;
        std::optional<ConstantView> view = viewConstant(table.get());
        if (view && holdsRowsOf(*view, data, panels->width))
          readFromPanels(gather, table, data, panels->width);
      }
    }
  }
}

} // namespace tenon
