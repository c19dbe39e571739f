// Sparse matmul with vectors along a block's output features. It reads and writes the layouts that
// dense kernels do, and serves one token as well as many, but needs tall blocks to fill its
// vectors.
//
//   for tile of tokens of this task:
//     for block row of this task:  for tile of its features:
//       for stored block:  for its column k:
//         accumulators[token][features] += input[token, k] * weights[features]
//       epilogue
//
// Open tokens have no other kernel to turn to when they are many. A tile of them that outgrows L1
// is therefore staged, transposed, so that a step reads one cache line of the input and not one for
// each token.
#include "schedules/SparseShape.h"
#include "schedules/cpu/Algorithms.h"
#include "schedules/cpu/sparse/SparseTasks.h"
#include "schedules/emit/BsrArrays.h"
#include "schedules/emit/MicroKernel.h"
#include "schedules/emit/TileLoop.h"
#include "schedules/model/Costs.h"
#include "schedules/model/PlannedSizes.h"

namespace tenon {
namespace {

template <typename T>
struct FeatureKnobs {
  BlockKnobs<T> block;
  T rows;        ///< tokens in a register tile
  T vectors;     ///< of features in a register tile
  T partials;    ///< sets of accumulators that take turns at the stored blocks
  T tokenBlocks; ///< tasks along the tokens; if they are open, the most
  T parts;       ///< tasks along the features, with equally many stored blocks

  void forEach(auto &&knob) {
    block.forEach(knob);
    knob("rows", rows);
    knob("vectors", vectors);
    knob("partials", partials);
    knob("token_blocks", tokenBlocks);
    knob("parts", parts);
  }
};

// Larger values were never worth a trial.
constexpr int64_t mostVectors = 8, mostParts = 64;

/// Tasks are cut along the tokens once the input is this many times the size of the weight.
constexpr int64_t inputDominates = 4;

/// A part's weights are read again for each tile of tokens, so this many parts should fit in L2.
constexpr int64_t partsInL2 = 4;

/// Open tokens have code for a register tile of each height, so theirs is no taller by default.
constexpr int64_t tallestOpenTile = 8;

/// Tokens are transposed this many at a time. A tile of no more is read where it lies.
constexpr int64_t transposedTokens = 4;

// The costs of this kernel's own loops, fitted to measurements.
constexpr double indexLoads = 1.5;      ///< in each step: its k, and the addresses that follow
constexpr double partVectorLoads = 3;   ///< the moves that load a part of a vector
constexpr double blockRowCycles = 4;    ///< to look up a block row's range of blocks
constexpr double indexStall = 0.25;     ///< the share by which waiting for its k slows a step
constexpr double inputInL2Stall = 0.45; ///< a further share, once the tile's tokens outgrow L1
constexpr double stagingCycles = 4;     ///< for each vector of the input, with its transpose

struct Plan : SparseShape {
  Plan(Operation *op, const Target &target, const FeatureKnobs<int64_t> &knobs)
      : Plan(SparseShape(op, knobs.block), op, target, knobs) {}
  Plan(const SparseShape &shape, Operation *op, const Target &target,
       const FeatureKnobs<int64_t> &knobs)
      : SparseShape(shape), tokenTiles(Chunks::even(tokens, knobs.rows)),
        width(std::min(knobs.vectors * target.lanes, block.rows)),
        tokenBlocks(std::min(knobs.tokenBlocks, tokenTiles.count().highest())),
        parts(std::min(knobs.parts, blockRows)), partials(knobs.partials),
        multiplyAdd(MultiplyAdd::of(elementOf(op->getOperand(0)), target)) {}

  MicroKernel microKernel(int64_t tileTokens, int64_t tileFeatures) const {
    return {multiplyAdd, tileTokens, ceilDiv(tileFeatures, multiplyAdd.lanes), partials};
  }

  /// Whether open tokens are better read from a transposed copy.
  bool outgrowsL1(const Target &target) const {
    int64_t rows = tokenTiles.largest();
    return rows > transposedTokens && rows * k * floatBytes > target.l1Bytes * 3 / 4;
  }

  Chunks tokenTiles;
  int64_t width; ///< features in a register tile
  int64_t tokenBlocks, parts, partials;
  MultiplyAdd multiplyAdd;
};

/// Sums the stored `blocks` of one block row, for some of its `features`.
RegisterTile emitTile(Kernel &kernel, const Plan &plan, const BsrArrays &weight,
                      const Range &blocks, const Buffer &input, const Chunk &tokens,
                      const Chunk &features) {
  MicroKernel micro = plan.microKernel(tokens.size, features.size);
  if (plan.tokens.isOpen() && tokens.size < plan.tokenTiles.size)
    micro.partials = micro.usefulPartials(kernel.target);
  int64_t lanes = kernel.target.lanes, partials = micro.partials;
  SmallVector<Buffer, 8> inputRows;
  for (int64_t row = 0; row < tokens.size; ++row)
    inputRows.push_back(input.fixed(0, tokens.start + row));

  auto addBlock = [&](const Index &block, int64_t turn, Values initial) {
    return weight.forEachColumn(
        block, std::move(initial), [&](const Index &k, const Buffer &values, Values accumulators) {
          return micro.step(
              kernel, std::move(accumulators), turn,
              [&](int64_t row) { return inputRows[row].load({k}); },
              [&](int64_t vector) {
                return values.load({features.start + vector * lanes},
                                   {0, std::min(lanes, features.size - vector * lanes), lanes});
              });
        });
  };
  auto addRounds = [&](const Range &rounds, const Values &initial) {
    return kernel.loop(rounds, initial, [&](const Index &round, Values accumulators) {
      for (int64_t turn = 0; turn < partials; ++turn)
        accumulators =
            addBlock(blocks.begin + round * partials + turn, turn, std::move(accumulators));
      return accumulators;
    });
  };

  // Whole rounds of one block for each partial, and then the blocks that are left.
  Index rounds = kernel.divide(kernel.max(blocks.end - blocks.begin, 0), partials).first;
  Values accumulators = blockedSum(kernel, {0, rounds}, plan.sumBlocking(plan.k, partials),
                                   micro.zeros(kernel), addRounds);
  if (partials > 1)
    accumulators = kernel.loop(
        {blocks.begin + rounds * partials, blocks.end}, accumulators,
        [&](const Index &block, Values carried) { return addBlock(block, 0, std::move(carried)); });
  return micro.total(accumulators);
}

/// Gives `body` each tile of `features` of some block rows, with its row's stored `blocks` and its
/// `first` column of the result.
void forEachFeatureTile(
    const Kernel &kernel, const Plan &plan, const BsrArrays &weight, const Range &blockRows,
    function_ref<void(const Range &blocks, const Chunk &features, const Index &first)> body) {
  kernel.loop(Chunks::fixed(plan.features, plan.block.rows), blockRows, [&](const Chunk &blockRow) {
    Range blocks = weight.blocksOf(0, blockRow.number);
    kernel.loop(Chunks::fixed(blockRow.size, plan.width), [&](const Chunk &features) {
      body(blocks, features, blockRow.start + features.start);
    });
  });
}

void emitFixedTokens(Kernel &kernel, const Plan &plan, const BsrArrays &weight,
                     const SparseTask &task) {
  Epilogue epilogue = kernel.epilogue();
  kernel.loop(plan.tokenTiles, task.tiles, [&](const Chunk &tokens) {
    forEachFeatureTile(kernel, plan, weight, task.spans,
                       [&](const Range &blocks, const Chunk &features, const Index &first) {
                         epilogue.store(emitTile(kernel, plan, weight, blocks, kernel.arguments[0],
                                                 tokens, features),
                                        tokens.start, first, features.size);
                       });
  });
}

/// Copies the input's rows from `tokens` into `staged`. The last is repeated to fill its group.
void stageTokens(const Kernel &kernel, const Range &tokens, const Buffer &staged) {
  int64_t lanes = kernel.target.lanes;
  Index count = tokens.end - tokens.begin;
  kernel.ifInside(transposedTokens, count, [&] {
    Value groups = (kernel.value(count) + (transposedTokens - 1)) / transposedTokens;
    Range all{0, Index::of(groups, 0, staged.extent(0) / transposedTokens)};
    kernel.loop(Chunks::fixed(staged.extent(1), lanes), [&](const Chunk &ks) {
      kernel.loop(all, [&](const Index &group) {
        Values rows;
        for (int64_t row = 0; row < transposedTokens; ++row) {
          Index token = kernel.min(tokens.begin + group * transposedTokens + row, tokens.end - 1);
          rows.push_back(kernel.arguments[0].load(
              {Index::of(kernel.value(token), 0, kernel.arguments[0].extent(0)), ks.start},
              {1, ks.size, lanes}));
        }
        staged.store(rows, {group * transposedTokens, ks.start}, 0, {1, ks.size, lanes});
      });
    });
  });
}

void emitOpenTokens(Kernel &kernel, const Plan &plan, const BsrArrays &weight,
                    const SparseTask &task) {
  Shape shape{roundUp(plan.tokenTiles.largest(), transposedTokens), plan.k};
  std::optional<Buffer> staged;
  if (plan.outgrowsL1(kernel.target))
    staged = kernel.scratch(Layout::blocked(shape, 0, 0, 0));
  kernel.loop(task.tiles, [&](const Index &tile) {
    if (staged)
      stageTokens(
          kernel,
          {kernel.startOf(plan.tokenTiles, tile), kernel.startOf(plan.tokenTiles, tile + 1)},
          *staged);
    forEachFeatureTile(
        kernel, plan, weight, task.spans,
        [&](const Range &blocks, const Chunk &features, const Index &first) {
          TileLoop loop{kernel,
                        plan.tokenTiles,
                        {0, first, features.size},
                        kernel.epilogue(),
                        plan.multiplyAdd.accumulator};
          loop.emit({tile, tile + 1}, [&](const Chunk &tokens) {
            if (!staged || tokens.size <= transposedTokens)
              return emitTile(kernel, plan, weight, blocks, kernel.arguments[0], tokens, features);
            return emitTile(kernel, plan, weight, blocks, *staged, {0, 0, tokens.size}, features);
          });
        });
  });
}

class SparseAlongFeatures : public TypedAlgorithm<FeatureKnobs, Kernel> {
  StringRef name() const override { return "bsr_features"; }
  bool isSparse() const override { return true; }
  bool applies(Workload) const override { return true; }

  static KnobValues vectorsFor(int64_t blockRows, const Target &target) {
    return allUpTo(std::min(ceilDiv(blockRows, target.lanes), mostVectors));
  }

  Space space(Workload workload) const override {
    Extent tokens = shapeOf(workload.op->getOperand(0))[0];
    BlockKnobs<KnobValues> block = blockSpace(workload.op);
    return {.block = block,
            .rows = allUpTo(tokens, workload.target.registers / 2),
            .vectors = vectorsFor(block.rows.back(), workload.target),
            .partials = {1, 2, 4},
            .tokenBlocks = countsUpTo(tokens),
            .parts = countsUpTo(mostParts)};
  }

  /// `knobs`, which have one task, with as many as the threads and the cache call for.
  Knobs withTasks(Workload workload, Knobs knobs) const {
    SparseShape shape(workload.op, knobs.block);
    if (shape.tokens.isOpen()) {
      knobs.tokenBlocks = countsUpTo(shape.tokens).back();
      knobs.parts = std::clamp<int64_t>(workload.target.threads, 2, mostParts);
      return knobs;
    }
    int64_t tasks = tasksFor(workload.target, estimate(workload, knobs).time.cycles());
    if (shape.tokens > knobs.rows)
      tasks = std::max(tasks, ceilDiv(shape.storedBytes, workload.target.l2Bytes / partsInL2));
    if (shape.tokens * shape.k * floatBytes > inputDominates * shape.storedBytes)
      knobs.tokenBlocks = minimum(tasks, shape.tokens).fixed();
    else
      knobs.parts = std::min(tasks, mostParts);
    return knobs;
  }

  Knobs defaultKnobs(Workload workload) const override {
    const Target &target = workload.target;
    Space space = this->space(workload);
    Sparsity sparsity = unwrap(sparsityOf(workload.op));
    if (shapeOf(workload.op->getOperand(0))[0].isOpen())
      space.rows = allUpTo(std::min(space.rows.back(), tallestOpenTile));
    Cheapest cheapest(*this, workload);
    for (BlockShape block : llvm::make_first_range(sparsity.blocks)) {
      for (int64_t rows : space.rows) {
        for (int64_t vectors : vectorsFor(block.rows, target)) {
          auto micro = MicroKernel::float32(workload.op->getContext(), target, rows, vectors);
          cheapest.offer(withTasks(workload, {.block = {block.rows, block.columns},
                                              .rows = rows,
                                              .vectors = vectors,
                                              .partials = micro.usefulPartials(target),
                                              .tokenBlocks = 1,
                                              .parts = 1}));
        }
      }
    }
    return cheapest.best();
  }

  Estimate estimate(Workload workload, const Knobs &knobs) const override {
    const Target &target = workload.target;
    SparseShape shape(workload.op, knobs.block);
    Plan plan(shape.planned(), workload.op, target, knobs);
    bool isStaged = shape.tokens.isOpen() && plan.outgrowsL1(target);
    MicroKernel largest = plan.microKernel(plan.tokenTiles.largest(), plan.width);
    bool loadsWhole = llvm::isPowerOf2_64(plan.width) || plan.width % target.lanes == 0;
    double extraLoads = indexLoads + (loadsWhole ? 0 : partVectorLoads);
    // With partials, a second loop takes the blocks that are left after the whole rounds.
    double loopCycles =
        blockRowCycles + target.machine.loopExitCycles * (plan.partials > 1 ? 2 : 1);
    int64_t inputBytes = largest.rows * plan.k.fixed() * floatBytes;

    TaskCycles work;
    for (Chunks::Group tokens : plan.tokenTiles.groups) {
      MicroKernel micro = plan.microKernel(tokens.size, plan.width);
      double passes = real(tokens.count * ceilDiv(plan.block.rows, plan.width));
      double multiplying = real(plan.steps()) * micro.cyclesPerStep(target, extraLoads);
      double finishing = real(micro.rows * micro.vectors) * epilogueCycles(workload);
      work.compute += passes * (multiplying * (1 + indexStall) +
                                real(plan.blockRows) * (loopCycles + finishing));
      if (isStaged)
        work.cache += real(tokens.count * roundUp(tokens.size, transposedTokens) * plan.k) *
                      stagingCycles / real(target.lanes);
      else if (inputBytes > target.l1Bytes)
        work.cache += passes * multiplying * inputInL2Stall;
    }

    int64_t tasks = plan.tokenBlocks * plan.parts, tile = largest.rows * largest.vectors;
    return {.time = elapsedTime(target, work, tasks, plan.storedBytes) * shape.typicalShare(),
            .tasks = tasks,
            .registers = largest.registers(target),
            .unrolled = tile * plan.partials * std::min(plan.block.columns, BsrArrays::unroll),
            .loadsPerStep = real(largest.rows + largest.vectors + 1) / real(tile),
            .usefulShare = real(plan.width) / real(largest.vectors * target.lanes),
            .innerBytes = inputBytes,
            .outerBytes = plan.storedBytes / plan.parts,
            .streamedBytes = plan.storedBytes * plan.tokenBlocks};
  }

  LayoutPreferences preferences(Workload workload, const Knobs &knobs) const override {
    Plan plan(workload.op, workload.target, knobs);
    return {.result = Layout::plain({plan.tokens, plan.features}),
            .packing = BsrPacking{plan.block.rows, plan.block.columns, plan.k.fixed(),
                                  plan.block.rows, plan.parts}};
  }

  void generate(Kernel &kernel, const Knobs &knobs) const override {
    Plan plan(kernel.op, kernel.target, knobs);
    BsrArrays weight(kernel);
    SparseTask task =
        sparseTask(kernel, weight, plan, plan.tokenTiles.count(), plan.tokenBlocks, plan.parts);
    if (plan.tokens.isFixed())
      emitFixedTokens(kernel, plan, weight, task);
    else
      emitOpenTokens(kernel, plan, weight, task);
  }
};

} // namespace

const CpuAlgorithm &sparseAlongFeatures() {
  static const SparseAlongFeatures algorithm;
  return algorithm;
}

} // namespace tenon
