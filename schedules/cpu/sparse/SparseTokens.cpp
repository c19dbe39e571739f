// Sparse matmul with vectors along the tokens, which suits any block. Activations lie transposed,
// in panels of tokens, so that a stored weight selects one short run of memory. The result lies the
// same way, and so do the maps, normalisations and attention that follow it.
//
//   for panel of tokens of this task:
//     stage the panel, unless the input is already laid out so
//     for span of features of this task:
//       for section of K:  for block row of the span:  for stored block:  for its column k:
//         accumulators[feature][tokens] += weight[feature] * panel[k, tokens]
//       epilogue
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
struct TokenKnobs {
  BlockKnobs<T> block;
  T rows;        ///< features in a register tile
  T vectors;     ///< of tokens in a register tile, and so in a panel
  T span;        ///< features that are summed in scratch before their epilogue
  T sections;    ///< pieces of K, so that the rows of the panel that are in use stay in L1
  T tokenBlocks; ///< tasks along the tokens; if they are open, the most
  T parts;       ///< tasks along the features, with equally many stored blocks

  void forEach(auto &&knob) {
    block.forEach(knob);
    knob("rows", rows);
    knob("vectors", vectors);
    knob("span", span);
    knob("sections", sections);
    knob("token_blocks", tokenBlocks);
    knob("parts", parts);
  }
};

// Values beyond these were never worth a trial.
constexpr int64_t mostVectors = 8, mostParts = 64, shortestSection = 64;

/// A short span lets tasks be cut evenly. A long one reuses a section of the panel for longer, and
/// takes a narrow layer whole.
constexpr int64_t shortSpan = 32, longSpan = 256, narrowLayer = 192;

// The costs of this kernel's own loops, fitted to measurements.
constexpr double indexLoads = 0.5;         ///< for each stored block
constexpr double blockRowCycles = 2;       ///< to look up a block row's range of blocks
constexpr double stagingCycles = 2;        ///< for each vector of the input, with its transpose
constexpr double unstagingCycles = 1.5;    ///< for each vector of the result, likewise
constexpr double usableL1 = 0.8;           ///< the share that the weights leave to the panel
constexpr double gatherBytesPerCycle = 24; ///< for rows of the panel that come from L2
constexpr double l3GatherSlowdown = 2;
constexpr int64_t weightReloadCost = 3; ///< over a dense kernel's, which prefetches its weights
/// A panel that does not divide the tokens makes the next kernel stage its input.
constexpr double raggedPanelCost = 1.06;
/// Open tokens are ragged, and often too few to fill a vector.
constexpr double openTokensCost = 1.4;

struct Plan : SparseShape {
  Plan(Operation *op, const Target &target, const TokenKnobs<int64_t> &knobs)
      : Plan(SparseShape(op, knobs.block), op, target, knobs) {}
  Plan(const SparseShape &shape, Operation *op, const Target &target,
       const TokenKnobs<int64_t> &knobs)
      : SparseShape(shape), width(knobs.vectors * target.lanes),
        panels(Chunks::fixed(tokens, width)), featureTiles(Chunks::even(block.rows, knobs.rows)),
        span(roundUp(minimum(knobs.span, features).fixed(), block.rows)),
        section(roundUp(ceilDiv(k.fixed(), knobs.sections), block.columns)),
        sections(ceilDiv(k.fixed(), section)),
        tokenBlocks(std::min(knobs.tokenBlocks, panels.count().highest())),
        parts(std::min(knobs.parts, ceilDiv(features.fixed(), span))),
        multiplyAdd(MultiplyAdd::of(elementOf(op->getOperand(0)), target)) {}

  MicroKernel microKernel(int64_t tileFeatures, int64_t tileTokens) const {
    return {multiplyAdd, tileFeatures, ceilDiv(tileTokens, multiplyAdd.lanes)};
  }
  int64_t panelBytes() const { return k.fixed() * width * floatBytes; }
  int64_t sectionBytes() const { return section * width * floatBytes; }

  int64_t width; ///< tokens in a panel
  Chunks panels, featureTiles;
  int64_t span, section;
  int64_t sections, tokenBlocks, parts;
  MultiplyAdd multiplyAdd;
};

/// The cycles in which a step gets one vector of the panel, as far as that is not in L1.
double gatherCycles(const Target &target, const Plan &plan) {
  double missing = 1 - std::min(1.0, usableL1 * real(target.l1Bytes) / real(plan.sectionBytes()));
  bool isInL3 = plan.panelBytes() > target.l2Bytes && plan.sectionBytes() > target.l2Bytes / 2;
  return missing * (isInL3 ? l3GatherSlowdown : 1) * real(target.lanes * floatBytes) /
         gatherBytesPerCycle;
}

TaskCycles taskCycles(Workload workload, const Plan &plan) {
  const Target &target = workload.target;
  TaskCycles work;
  // With sections, an accumulator is also cleared and loaded, and not only stored.
  double accumulatorCycles = plan.sections > 1 ? 3 : 1;
  double movingCycles = real(plan.k * plan.parts) * stagingCycles +
                        real(plan.features) * (epilogueCycles(workload) + unstagingCycles);
  for (Chunks::Group panel : plan.panels.groups) {
    int64_t vectors = ceilDiv(panel.size, target.lanes);
    work.compute += real(panel.count * vectors) * movingCycles;
    for (Chunks::Group features : plan.featureTiles.groups) {
      double tiles = real(panel.count * features.count);
      double step = plan.microKernel(features.size, panel.size)
                        .cyclesPerStep(target, indexLoads / real(plan.block.columns));
      double stall = std::hypot(step, real(vectors) * gatherCycles(target, plan)) - step;
      double loop = target.machine.loopExitCycles + blockRowCycles +
                    real(features.size * vectors) * accumulatorCycles;
      work.compute +=
          tiles * (real(plan.steps()) * step + real(plan.blockRows * plan.sections) * loop);
      work.cache += tiles * real(plan.steps()) * stall;
    }
  }

  // A task's first panel gets the weights from afar, and the others from wherever they then fit.
  int64_t panels = plan.panels.count().fixed(), weightBytes = weightReloadCost * plan.storedBytes;
  work.cache += reloadCycles(target, real(weightBytes * plan.tokenBlocks), uncached) +
                reloadCycles(target, real(weightBytes * (panels - plan.tokenBlocks)),
                             plan.storedBytes / plan.parts + plan.panelBytes());
  work.crossCore = exchangeCycles(
      target, countOf({plan.tokens, plan.k + plan.features}) * floatBytes, plan.tokenBlocks);

  // Some tasks have one panel more than others, but all share the exchange alike.
  double excess = real(roundUp(panels, plan.tokenBlocks)) / real(panels) - 1;
  double onPanels = work.compute + work.cache;
  work.unevenness = 1 + excess * onPanels / (onPanels + work.crossCore);

  if (plan.tokens % plan.width != 0)
    for (double *cycles : {&work.compute, &work.cache, &work.crossCore})
      *cycles *= raggedPanelCost;
  return work;
}

/// Adds the stored `blocks` of one block row, times `panel`, into that row's `sums`.
void emitBlockRow(Kernel &kernel, const Plan &plan, const BsrArrays &weight, const Range &blocks,
                  const Buffer &panel, int64_t tokens, const Buffer &sums) {
  int64_t lanes = kernel.target.lanes;
  Lanes whole{1, lanes, lanes};
  kernel.loop(plan.featureTiles, [&](const Chunk &features) {
    MicroKernel micro = plan.microKernel(features.size, tokens);
    auto addColumn = [&](const Index &k, const Buffer &values, Values accumulators) {
      return micro.step(
          kernel, std::move(accumulators), 0,
          [&](int64_t row) { return values.load({features.start + row}); },
          [&](int64_t vector) { return panel.load({k, vector * lanes}, whole); });
    };
    auto addBlocks = [&](const Range &some, const Values &initial) {
      return kernel.loop(some, initial, [&](const Index &block, Values accumulators) {
        return weight.forEachColumn(block, std::move(accumulators), addColumn);
      });
    };

    auto earlierSum = [&](int64_t i) {
      return sums.load({features.start + i / micro.vectors, i % micro.vectors * lanes}, whole);
    };

    // A section goes on from the sums of those before, unless K is too deep for one running sum.
    Values accumulators = micro.zeros(kernel);
    if (plan.sections > 1 && !plan.isDeep())
      for (int64_t i = 0; i < std::ssize(accumulators); ++i)
        accumulators[i] = earlierSum(i);
    accumulators =
        blockedSum(kernel, blocks, plan.sumBlocking(plan.section), accumulators, addBlocks);
    if (plan.sections > 1 && plan.isDeep())
      for (int64_t i = 0; i < std::ssize(accumulators); ++i)
        accumulators[i] = accumulators[i] + earlierSum(i);
    micro.total(accumulators).store(sums, features.start, 0);
  });
}

/// Leaves the products of one span of features and `panel` in `sums`.
void emitSpan(Kernel &kernel, const Plan &plan, const BsrArrays &weight, const Chunk &span,
              const Buffer &panel, int64_t tokens, const Buffer &sums) {
  int64_t blockRows = ceilDiv(span.size, plan.block.rows);
  Index firstBlockRow = span.number * (plan.span / plan.block.rows);
  if (plan.sections > 1) {
    MicroKernel oneRow = plan.microKernel(1, tokens);
    kernel.loop(blockRows * plan.block.rows,
                [&](const Index &row) { oneRow.total(oneRow.zeros(kernel)).store(sums, row, 0); });
  }
  kernel.loop(plan.sections, [&](const Index &section) {
    kernel.loop(blockRows, [&](const Index &row) {
      emitBlockRow(kernel, plan, weight, weight.blocksOf(section, firstBlockRow + row), panel,
                   tokens, sums.from(0, row * plan.block.rows));
    });
  });
}

class SparseAlongTokens : public TypedAlgorithm<TokenKnobs, Kernel> {
  StringRef name() const override { return "bsr_tokens"; }
  bool isSparse() const override { return true; }
  bool applies(Workload workload) const override {
    return shapeOf(workload.op->getOperand(0))[0].highest() > 1;
  }

  Space space(Workload workload) const override {
    ArrayRef<Extent> input = shapeOf(workload.op->getOperand(0));
    Extent vectors = ceilDiv(input[0], workload.target.lanes);
    return {.block = blockSpace(workload.op),
            .rows = allUpTo(workload.target.registers / 2 - 1),
            .vectors = allUpTo(vectors, mostVectors),
            .span = {16, 32, 64, 128, 256, 512},
            .sections = countsUpTo(ceilDiv(input[1], shortestSection)),
            .tokenBlocks = countsUpTo(vectors),
            .parts = countsUpTo(mostParts)};
  }

  /// The block, the register tile and the sections that are cheapest in one task.
  Knobs cheapestTile(Workload workload) const {
    Space space = this->space(workload);
    // Open tokens have code for each width up to the panel's.
    if (shapeOf(workload.op->getOperand(0))[0].isOpen())
      space.vectors = allUpTo(mostVectors / 2);
    Sparsity sparsity = unwrap(sparsityOf(workload.op));
    Extent features = shapeOf(workload.op->getResult(0))[1];
    Cheapest cheapest(*this, workload);
    for (BlockShape block : llvm::make_first_range(sparsity.blocks)) {
      for (int64_t vectors : space.vectors) {
        auto tallest = MicroKernel::float32(workload.op->getContext(), workload.target,
                                            std::min(space.rows.back(), block.rows), vectors);
        for (int64_t sections : space.sections)
          cheapest.offer({.block = {block.rows, block.columns},
                          .rows = tallest.mostRows(workload.target),
                          .vectors = vectors,
                          .span = sections > 1 || features <= narrowLayer ? longSpan : shortSpan,
                          .sections = sections,
                          .tokenBlocks = 1,
                          .parts = 1});
      }
    }
    return cheapest.best();
  }

  Knobs defaultKnobs(Workload workload) const override {
    const Target &target = workload.target;
    Target oneThread = target;
    oneThread.threads = 1;
    Knobs knobs = cheapestTile({workload.op, oneThread});

    // Then the tasks: one if that is all that the work repays, and else up to two for each thread.
    Plan plan(workload.op, target, knobs);
    int64_t spans = minimum(ceilDiv(plan.features, plan.span), mostParts).fixed();
    if (plan.tokens.isOpen()) {
      knobs.tokenBlocks = space(workload).tokenBlocks.back();
      knobs.parts = std::min(spans, std::max<int64_t>(target.threads, 2));
      return knobs;
    }
    int64_t wanted = tasksFor(target, estimate({workload.op, oneThread}, knobs).time.cycles());
    wanted = std::min({wanted, plan.panels.count().fixed() * spans, 2 * target.threads});
    if (wanted == 1)
      return knobs;
    Cheapest cheapest(*this, workload);
    for (int64_t tokenBlocks : countsUpTo(plan.panels.count())) {
      for (int64_t parts : countsUpTo(spans)) {
        knobs.tokenBlocks = tokenBlocks;
        knobs.parts = parts;
        if (tokenBlocks * parts >= wanted)
          cheapest.offer(knobs);
      }
    }
    return cheapest.best();
  }

  Estimate estimate(Workload workload, const Knobs &knobs) const override {
    const Target &target = workload.target;
    SparseShape shape(workload.op, knobs.block);
    Plan plan(shape.planned(), workload.op, target, knobs);
    double share = shape.typicalShare() * (shape.tokens.isOpen() ? openTokensCost : 1);
    MicroKernel largest = plan.microKernel(plan.featureTiles.largest(), plan.width);
    int64_t tasks = plan.tokenBlocks * plan.parts, tile = largest.rows * largest.vectors;
    return {.time =
                elapsedTime(target, taskCycles(workload, plan), tasks, plan.storedBytes) * share,
            .tasks = tasks,
            .registers = largest.registers(target),
            .unrolled = tile * std::min(plan.block.columns, BsrArrays::unroll),
            .loadsPerStep = real(largest.rows + largest.vectors + 1) / real(tile),
            .usefulShare = real(plan.tokens) / real(roundUp(plan.tokens, target.lanes)),
            .innerBytes = plan.sectionBytes(),
            .outerBytes = plan.storedBytes / plan.parts + plan.panelBytes(),
            .streamedBytes = plan.storedBytes * plan.tokenBlocks};
  }

  LayoutPreferences preferences(Workload workload, const Knobs &knobs) const override {
    Plan plan(workload.op, workload.target, knobs);
    return {.result = Layout::blocked({plan.tokens, plan.features}, 0, plan.width, 0),
            .packing = BsrPacking{plan.block.rows, plan.block.columns, plan.section, plan.span,
                                  plan.parts}};
  }

  void generate(Kernel &kernel, const Knobs &knobs) const override {
    Plan plan(kernel.op, kernel.target, knobs);
    BsrArrays weight(kernel);
    Buffer input = kernel.arguments[0].transposed({1, 0});
    Layout inPanels = Layout::blocked({plan.k, plan.tokens}, 1, plan.width, 0);
    Layout ofPanel = Layout::plain({plan.k, plan.width});
    std::optional<Buffer> staged;
    if (input.layout().dimensions != inPanels.dimensions || plan.tokens % plan.width != 0)
      staged = kernel.scratch(ofPanel);
    Buffer sums = kernel.scratch({plan.span, plan.width});
    Epilogue epilogue = kernel.epilogue();

    SparseTask task =
        sparseTask(kernel, weight, plan, plan.panels.count(), plan.tokenBlocks, plan.parts);
    forEachPanel(kernel, plan.panels, task.tiles, [&](const Panel &tokens) {
      Buffer source = input.from(1, tokens.start);
      Buffer panel = staged ? *staged : source.viewed(ofPanel);
      if (staged)
        copyMatrix(kernel, source, panel, plan.k, tokens.size);
      int64_t lanes = kernel.target.lanes;
      Index vectors = kernel.divide(tokens.size + (lanes - 1), lanes).first;
      kernel.loop(Chunks::fixed(plan.features, plan.span), task.spans, [&](const Chunk &span) {
        kernel.switchOn(vectors, 1, knobs.vectors, [&](int64_t known) {
          emitSpan(kernel, plan, weight, span, panel, known * lanes, sums);
        });
        epilogue.storeFrom(sums.transposed({1, 0}), {tokens.start, span.start}, tokens.size,
                           span.size);
      });
    });
  }
};

} // namespace

const CpuAlgorithm &sparseAlongTokens() {
  static const SparseAlongTokens algorithm;
  return algorithm;
}

} // namespace tenon
