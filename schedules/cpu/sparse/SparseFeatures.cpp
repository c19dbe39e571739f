// Sparse matmul with vectors along a block's output features. It reads and writes the layouts that
// dense kernels do, and serves one token as well as many, but needs tall blocks to fill its
// vectors.
//
//   for tile of tokens:  for block row in this tile's share of the blocks:
//     for stored block:  sums[token][features] += input[token][k] * weights[features]
//     epilogue
#include "schedules/cpu/sparse/SparseGemm.h"
#include "schedules/model/Costs.h"

namespace tenon {
namespace {

struct Plan : SparseShape {
  Plan(Operation *op, const Target &target, const Schedule &schedule)
      : SparseShape(op, schedule), rowTiles(Chunks::even(tokens, schedule["rows"])),
        width(std::min(schedule["vectors"] * target.lanes, block.rows)),
        tokenBlocks(std::min(schedule["token_blocks"], rowTiles.count())),
        parts(std::min(schedule["parts"], blockRows)) {}

  Chunks rowTiles;
  Extent width; ///< of the features that one pass over a block row takes
  int64_t tokenBlocks, parts;
};

class SparseAlongFeatures : public CpuAlgorithm {
  StringRef name() const override { return "bsr_features"; }
  bool isSparse() const override { return true; }
  bool applies(Workload) const override { return true; }

  std::vector<Knob> knobs(Workload workload) const override {
    Extent tokens = shapeOf(workload.op->getOperand(0))[0];
    std::vector<Knob> knobs = blockKnobs(workload.op);
    int64_t vectors = std::min<int64_t>(ceilDiv(knobs[0].values.back(), workload.target.lanes), 8);
    knobs.insert(knobs.end(), {{"rows", allUpTo(std::min(tokens, workload.target.registers / 2))},
                               {"vectors", allUpTo(vectors)},
                               {"partials", {1, 2, 4}},
                               {"token_blocks", countsUpTo(tokens)},
                               {"parts", countsUpTo(64)}});
    return knobs;
  }

  Schedule defaultSchedule(Workload workload) const override {
    const Target &target = workload.target;
    std::vector<Knob> knobs = this->knobs(workload);
    Cheapest cheapest(*this, workload);
    Sparsity sparsity = *sparsityOf(workload.op);
    for (auto [block, count] : sparsity.blocks) {
      for (int64_t rows : knobs[2].values) {
        for (int64_t vectors : allUpTo(std::min<int64_t>(ceilDiv(block.rows, target.lanes), 8))) {
          Schedule schedule{"bsr_features",
                            {{"block_rows", block.rows},
                             {"block_columns", block.columns},
                             {"rows", rows},
                             {"vectors", vectors},
                             {"partials", partialsFor(target, rows, vectors)},
                             {"token_blocks", 1},
                             {"parts", 1}}};
          Plan plan(workload.op, target, schedule);
          int64_t wanted = tasksFor(target, estimate(workload, schedule).time.cycles());
          // A part's weights are read once for each tile of tokens, so they should stay in L2.
          int64_t parts = std::max(
              wanted, plan.tokens > rows ? ceilDiv(plan.storedBytes, target.l2Bytes / 4) : 1);
          bool byTokens = plan.tokens * plan.depth * 4 > 4 * plan.storedBytes;
          schedule.values[byTokens ? "token_blocks" : "parts"] =
              std::min(parts, byTokens ? plan.tokens : 64);
          cheapest.offer(schedule);
        }
      }
    }
    return cheapest.best();
  }

  Estimate estimate(Workload workload, const Schedule &schedule) const override {
    const Target &target = workload.target;
    Plan plan(workload.op, target, schedule);
    int64_t vectors = ceilDiv(plan.width, target.lanes),
            passes = ceilDiv(plan.block.rows, plan.width);
    int64_t partials = schedule["partials"];
    // A part of a vector takes a few moves to load.
    double extraLoads =
        1.5 + (llvm::isPowerOf2_64(plan.width) || plan.width % target.lanes == 0 ? 0 : 3);
    double perRow = partials > 1 ? 44 : 24;
    // Each step waits for its index, and for L2 too once the tokens' rows outgrow L1.
    double stalling = plan.rowTiles.largest() * plan.depth * 4 > target.l1Bytes ? 1.7 : 1.25;
    double cycles = 0;
    for (Chunks::Group rows : plan.rowTiles.groups)
      cycles +=
          static_cast<double>(rows.count * passes) *
          (static_cast<double>(plan.blocks * plan.block.columns) * stalling *
               cyclesPerStep(target, rows.size, vectors, partials, extraLoads) +
           static_cast<double>(plan.blockRows) *
               (perRow + static_cast<double>(rows.size * vectors) * epilogueCycles(workload)));
    int64_t rows = plan.rowTiles.largest(), tiles = plan.tokenBlocks * plan.parts;
    return {.time = elapsedTime(target, {.compute = cycles}, tiles, plan.storedBytes),
            .tasks = tiles,
            .registers = registersFor(target, rows, vectors, partials),
            .unrolled = rows * vectors * partials * std::min<int64_t>(plan.block.columns, 4),
            .loadsPerStep =
                static_cast<double>(rows + vectors + 1) / static_cast<double>(rows * vectors),
            .usefulShare =
                static_cast<double>(plan.width) / static_cast<double>(vectors * target.lanes),
            .innerBytes = rows * plan.depth * 4,
            .outerBytes = plan.storedBytes / plan.parts,
            .streamedBytes = plan.storedBytes * plan.tokenBlocks};
  }

  LayoutPreferences preferences(Workload workload, const Schedule &schedule) const override {
    Plan plan(workload.op, workload.target, schedule);
    return {.result = Layout::plain({plan.tokens, plan.features}),
            .packing = BsrPacking{plan.block.rows, plan.block.columns, plan.depth, plan.block.rows,
                                  plan.parts}};
  }

  static RegisterTile emitTile(Kernel &kernel, const BsrArrays &weight, const Range &blocks,
                               const Chunk &tokens, const Chunk &features, int64_t count) {
    int64_t lanes = kernel.target.lanes;
    Partials partials{tokens.size, ceilDiv(features.size, lanes), count};
    SmallVector<Buffer, 8> lines;
    for (int64_t row = 0; row < tokens.size; ++row)
      lines.push_back(kernel.arguments[0].fixed(0, tokens.start + row));
    auto add = [&](const Index &block, int64_t turn, Values carried) {
      return weight.forEachColumn(
          block, std::move(carried), [&](const Index &k, const Buffer &values, Values sums) {
            return partials.accumulate(
                kernel, std::move(sums), turn, [&](int64_t row) { return lines[row].load({k}); },
                [&](int64_t vector) {
                  return values.load({features.start + vector * lanes},
                                     {0, std::min(lanes, features.size - vector * lanes), lanes});
                });
          });
    };
    Index rounds = kernel.divide(kernel.max(blocks.end - blocks.begin, 0), count).first;
    Values sums =
        kernel.loop({0, rounds}, partials.zeros(kernel), [&](const Index &round, Values carried) {
          for (int64_t turn = 0; turn < count; ++turn)
            carried = add(blocks.begin + round * count + turn, turn, std::move(carried));
          return carried;
        });
    if (count > 1)
      sums = kernel.loop(
          {blocks.begin + rounds * count, blocks.end}, sums,
          [&](const Index &block, Values carried) { return add(block, 0, std::move(carried)); });
    return partials.total(sums);
  }

  void generate(Kernel &kernel, const Schedule &schedule) const override {
    Plan plan(kernel.op, kernel.target, schedule);
    BsrArrays weight(kernel);
    Epilogue epilogue = kernel.epilogue();
    Point task = kernel.task({plan.tokenBlocks, plan.parts});
    Range blockRows = weight.spansOf(task[1]);
    kernel.loop(
        plan.rowTiles, kernel.share(task[0], plan.tokenBlocks, plan.rowTiles.count()),
        [&](const Chunk &tokens) {
          kernel.loop(
              Chunks::fixed(plan.features, plan.block.rows), blockRows, [&](const Chunk &blockRow) {
                Range blocks = weight.blocksOf(0, blockRow.number);
                kernel.loop(Chunks::fixed(blockRow.size, plan.width), [&](const Chunk &features) {
                  epilogue.store(
                      emitTile(kernel, weight, blocks, tokens, features, schedule["partials"]),
                      tokens.start, blockRow.start + features.start, features.size);
                });
              });
        });
  }
};

} // namespace

const CpuAlgorithm &sparseAlongFeatures() {
  static const SparseAlongFeatures algorithm;
  return algorithm;
}

} // namespace tenon
