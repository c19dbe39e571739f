#include "passes/GraphChoice.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"

#include "llvm/ADT/SetVector.h"

namespace tenon {
namespace {

/// Past these a kernel runs out of registers, and its code grows faster than its body.
constexpr size_t mostOperands = 12, mostOperations = 160;

size_t sizeOf(MapOp map) { return map.getBody().front().getOperations().size(); }

/// True for a map that could be the epilogue of a product of bytes.
bool readsIntegerSums(MapOp map) {
  return llvm::any_of(map.getInputs(), [&](Value input) {
    Operation *product = rootOf(input).getDefiningOp();
    return llvm::isa_and_nonnull<MatmulOp, ConvOp>(product) &&
           elementOf(product->getOperand(0)).isInteger(8) &&
           llvm::none_of(viewsOf(input), llvm::IsaPred<BroadcastOp>);
  });
}

/// The same, once the few maps before it are fused into it.
bool leadsToIntegerSums(MapOp map, int maps = 6) {
  return readsIntegerSums(map) || llvm::any_of(map.getInputs(), [&](Value input) {
           auto producer = rootOf(input).getDefiningOp<MapOp>();
           return maps > 0 && producer && isOnlyUsedBy(input, map) &&
                  leadsToIntegerSums(producer, maps - 1);
         });
}

/// Near the limits, either answer may be the faster.
bool isSmallEnough(MapOp producer, MapOp consumer, const GraphChooser &chooser) {
  size_t operands = producer->getNumOperands() + consumer->getNumOperands();
  size_t operations = sizeOf(producer) + sizeOf(consumer);
  auto isWithin = [&](size_t halves) {
    return 2 * operands <= halves * mostOperands && 2 * operations <= halves * mostOperations;
  };
  return isWithin(1) ||
         (isWithin(4) && chooser.wants("fuse_maps", {producer, consumer}, isWithin(2)));
}

bool canFuseProducer(MapOp consumer, Value input, const GraphChooser &chooser) {
  auto producer = rootOf(input).getDefiningOp<MapOp>();
  if (!producer || !isOnlyUsedBy(input, consumer) ||
      llvm::is_contained(consumer.getTables(), input))
    return false;
  // Only one product can take the fused map as its epilogue. The other would store its 32-bit sums
  // in place of these bytes.
  if (elementOf(producer).isInteger(8) && readsIntegerSums(consumer) &&
      leadsToIntegerSums(producer))
    return false;
  bool isInReach =
      producer.getResult() == input || (isElementwise(producer) && viewsCommute(producer, input));
  return isInReach && isSmallEnough(producer, consumer, chooser);
}

MapOp fuseProducer(MapOp consumer, Value fused) {
  auto producer = rootOf(fused).getDefiningOp<MapOp>();
  OpBuilder builder(consumer);
  GraphBuilder graph(builder, locationOf({producer, consumer}));
  auto viewed = llvm::map_to_vector(
      producer.getInputs(), [&](Value input) { return replayViews(graph, viewsOf(fused), input); });

  llvm::SetVector<Value> inputs(llvm::from_range, viewed), tables;
  inputs.insert_range(consumer.getInputs());
  inputs.remove(fused);
  tables.insert_range(producer.getTables());
  tables.insert_range(consumer.getTables());

  Value merged = graph.map(
      shapeOf(consumer), inputs.getArrayRef(), tables.getArrayRef(), [&](const Body &body) {
        llvm::DenseMap<Value, Value> elements;
        for (auto [input, element] : llvm::zip(inputs, body.inputs))
          elements[input] = element;
        auto run = [&](MapOp map, ValueRange mapInputs) {
          auto arguments = llvm::map_to_vector(mapInputs, [&](Value v) { return elements[v]; });
          for (Value table : map.getTables())
            arguments.push_back(body.tables[llvm::find(tables, table) - tables.begin()]);
          return inlineBody(builder, map.getBody(), arguments);
        };
        Value produced = run(producer, viewed);
        elements[fused] = produced;
        return Expr(builder, graph.location, run(consumer, consumer.getInputs()));
      });
  consumer.replaceAllUsesWith(merged);
  eraseWithOperands(consumer);
  return merged.getDefiningOp<MapOp>();
}

/// Fuses producers into `map` until none is left, and gives the map that took its place.
MapOp fuseProducers(MapOp map, const GraphChooser &chooser) {
  while (true) {
    auto inputs = map.getInputs();
    auto next =
        llvm::find_if(inputs, [&](Value input) { return canFuseProducer(map, input, chooser); });
    if (next == inputs.end())
      return map;
    map = fuseProducer(map, *next);
  }
}

} // namespace

void fuseMaps(FuncOp function, const GraphChooser &chooser) {
  // From the end, so that a value with several users is reached once those have become one.
  for (Operation *op = &function.front().back(); op; op = op->getPrevNode())
    if (auto map = dyn_cast<MapOp>(op))
      op = fuseProducers(map, chooser);
}

} // namespace tenon
