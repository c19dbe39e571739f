// A tied embedding needs no search: its gather and its matmul get equal words, and a module stores
// equal constants once.
#include "ir/builders/Blocks.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"
#include "passes/blocks/BlockWords.h"

namespace tenon {
namespace {

class Packer {
public:
  Packer(const Target &target, std::optional<bool> int8Activations)
      : target_(target), int8Activations_(int8Activations) {}

  /// Makes a block matmul of `matmul` if one of its factors is in blocks along the depth.
  void rewrite(MatmulOp matmul) {
    if (rankOf(matmul) != 2 || !matmul.getEpilogue().empty())
      return;
    OpBuilder builder(matmul);
    GraphBuilder graph(builder, matmul.getLoc());
    if (BlockDequantizeOp weight = weightBehind(matmul.getRhs(), {1, 0})) {
      matmul.replaceAllUsesWith(multiply(graph, matmul.getLhs(), weight));
    } else if (BlockDequantizeOp first = weightBehind(matmul.getLhs(), {0, 1})) {
      // A B = (B' A')'
      Value swapped = multiply(graph, graph.transpose(matmul.getRhs(), {1, 0}), first);
      matmul.replaceAllUsesWith(graph.transpose(swapped, {1, 0}));
    } else {
      return;
    }
    matmul.erase();
  }

  /// Has `map` read the words of each of its tables that is a block-quantised weight.
  void rewrite(MapOp map) {
    for (size_t i = 0; i < map.getTables().size(); ++i) {
      BlockDequantizeOp weight = weightBehind(map.getTables()[i], {0, 1});
      if (!weight)
        continue;
      auto [words, packing] = packed(weight);
      map.getTablesMutable()[i].set(words);
      Value table = map.getBody().getArgument(map.getInputs().size() + i);
      table.setType(words.getType());
      for (Operation *read : llvm::to_vector(table.getUsers())) {
        OpBuilder builder(read);
        auto index = [&](int d) {
          return Expr(builder, read->getLoc(), cast<ReadOp>(read).getIndices()[d]);
        };
        read->getResult(0).replaceAllUsesWith(
            readPacked({builder, read->getLoc()}, table, packing, index(0), index(1)));
        read->erase();
      }
    }
  }

private:
  /// The packable weight that `view` is the whole of, with its dimensions in `order`.
  static BlockDequantizeOp weightBehind(Value view, ArrayRef<int64_t> order) {
    auto weight = rootOf(view).getDefiningOp<BlockDequantizeOp>();
    bool isWhole =
        weight && layoutFromPlainRoot(view) == Layout::plain(shapeOf(weight)).transposed(order);
    return isWhole && isPackable(weight) ? weight : nullptr;
  }

  BlockWords packed(BlockDequantizeOp weight) {
    auto [entry, isNew] = packed_.try_emplace(weight);
    OpBuilder builder(weight);
    if (isNew)
      entry->second = packBlocks({builder, weight.getLoc()}, weight, packingWidthFor(target_));
    return entry->second;
  }

  Value multiply(const GraphBuilder &graph, Value input, BlockDequantizeOp weight) {
    auto [words, packing] = packed(weight);
    bool rounds = int8Activations_.value_or(weight.getInt8Activations()) &&
                  blockDotFor(target_, packing.bits) != Dot::None;
    return createBlockMatmul(graph.builder, graph.location, input, words, packing,
                             shapeOf(weight)[0], rounds);
  }

  const Target &target_;
  std::optional<bool> int8Activations_;
  llvm::DenseMap<Operation *, BlockWords> packed_;
};

} // namespace

void packBlockWeights(FuncOp function, const Target &target, std::optional<bool> int8Activations,
                      ShouldStop shouldStop) {
  if (function.getOps<BlockDequantizeOp>().empty())
    return;
  Packer packer(target, int8Activations);
  for (MatmulOp matmul : opsOf<MatmulOp>(function))
    if (!shouldStop())
      packer.rewrite(matmul);
  for (MapOp map : opsOf<MapOp>(function))
    if (!shouldStop())
      packer.rewrite(map);
  eliminateDeadCode(function);

  OpBuilder builder(function.getContext());
  for (BlockDequantizeOp weight : opsOf<BlockDequantizeOp>(function)) {
    weight.replaceAllUsesWith(plainBlockDequantize(GraphBuilder::before(builder, weight), weight));
    weight.erase();
  }
  foldConstants(function, shouldStop);
}

} // namespace tenon
