// Sparse matmul with vectors along the tokens, which suits any block. Activations lie transposed,
// in panels of tokens, so that a stored weight selects one short run of memory. The result lies the
// same way, and so do the maps, normalisations and attention that follow it.
//
//   for panel of this tile:
//     stage the panel, unless the input is already laid out so
//     for span of features in this tile's share of the blocks:
//       for section of the depth:  for block row:  for stored block:
//         sums[feature][tokens] += weight * panel[k][tokens]
//       epilogue
#include "schedules/cpu/sparse/SparseGemm.h"
#include "schedules/model/Costs.h"

namespace tenon {
namespace {

struct Plan : SparseShape {
  Plan(Operation *op, const Target &target, const Schedule &schedule)
      : SparseShape(op, schedule), width(schedule["vectors"] * target.lanes),
        panels(Chunks::fixed(tokens, width)), rowTiles(Chunks::even(block.rows, schedule["rows"])),
        span(roundUp(std::min(schedule["span"], features), block.rows)),
        section(roundUp(ceilDiv(depth, schedule["sections"]), block.columns)),
        sections(ceilDiv(depth, section)),
        tokenBlocks(std::min(schedule["token_blocks"], panels.count())),
        parts(std::min(schedule["parts"], ceilDiv(features, span))) {}

  Extent width;
  Chunks panels, rowTiles;
  Extent span, section;
  int64_t sections, tokenBlocks, parts;
};

class SparseAlongTokens : public CpuAlgorithm {
  StringRef name() const override { return "bsr_tokens"; }
  bool isSparse() const override { return true; }
  bool applies(Workload workload) const override {
    return shapeOf(workload.op->getOperand(0))[0] > 1;
  }

  std::vector<Knob> knobs(Workload workload) const override {
    ArrayRef<Extent> input = shapeOf(workload.op->getOperand(0));
    int64_t vectors = ceilDiv(input[0], workload.target.lanes);
    std::vector<Knob> knobs = blockKnobs(workload.op);
    knobs.insert(knobs.end(), {{"rows", allUpTo(workload.target.registers / 2 - 1)},
                               {"vectors", allUpTo(std::min<int64_t>(vectors, 8))},
                               {"span", {16, 32, 64, 128, 256, 512}},
                               {"sections", countsUpTo(ceilDiv(input[1], 64))},
                               {"token_blocks", countsUpTo(vectors)},
                               {"parts", countsUpTo(64)}});
    return knobs;
  }

  Schedule defaultSchedule(Workload workload) const override {
    const Target &target = workload.target;
    std::vector<Knob> knobs = this->knobs(workload);
    Target alone = target;
    alone.threads = 1;
    Cheapest tiles(*this, {workload.op, alone});
    Extent features = shapeOf(workload.op->getResult(0))[1];
    Sparsity sparsity = *sparsityOf(workload.op);
    for (auto [block, count] : sparsity.blocks) {
      for (int64_t vectors : knobs[3].values) {
        int64_t rows = std::min(knobs[2].values.back(), block.rows);
        while (rows > 1 && registersFor(target, rows, vectors) > target.registers)
          --rows;
        for (int64_t sections : knobs[5].values)
          tiles.offer({"bsr_tokens",
                       {{"block_rows", block.rows},
                        {"block_columns", block.columns},
                        {"rows", rows},
                        {"vectors", vectors},
                        {"span", sections > 1 || features <= 192 ? 256 : 32},
                        {"sections", sections},
                        {"token_blocks", 1},
                        {"parts", 1}}});
      }
    }

    Schedule schedule = tiles.best();
    Plan plan(workload.op, target, schedule);
    int64_t spans = std::min<int64_t>(ceilDiv(plan.features, plan.span), 64);
    int64_t wanted =
        std::min(tasksFor(target, estimate({workload.op, alone}, schedule).time.cycles()),
                 plan.panels.count() * spans);
    Cheapest blocks(*this, workload);
    for (int64_t tokenBlocks : countsUpTo(plan.panels.count())) {
      for (int64_t parts : countsUpTo(spans)) {
        schedule.values["token_blocks"] = tokenBlocks;
        schedule.values["parts"] = parts;
        if (tokenBlocks * parts >= std::min(wanted, 2 * target.threads) &&
            (wanted > 1 || tokenBlocks * parts == 1))
          blocks.offer(schedule);
      }
    }
    return blocks.best();
  }

  Estimate estimate(Workload workload, const Schedule &schedule) const override {
    const Target &target = workload.target;
    Plan plan(workload.op, target, schedule);
    auto steps = static_cast<double>(plan.blocks * plan.block.columns);
    int64_t sectionBytes = plan.section * plan.width * 4, partBytes = plan.storedBytes / plan.parts;
    // The share of the rows of a panel that a step has to fetch from L2, at 32 bytes a cycle.
    double missing = 1 - std::min(1.0, 0.8 * static_cast<double>(target.l1Bytes) /
                                           static_cast<double>(sectionBytes));
    double distance =
        plan.depth * plan.width * 4 > target.l2Bytes && sectionBytes > target.l2Bytes / 2 ? 2 : 1;
    constexpr double mispredict = 22;

    double cycles = 0;
    for (Chunks::Group panel : plan.panels.groups) {
      int64_t vectors = ceilDiv(panel.size, target.lanes);
      double fetching = missing * distance * static_cast<double>(vectors * target.lanes) / 6;
      double step = 0, loops = 0;
      for (Chunks::Group rows : plan.rowTiles.groups) {
        double indexLoads = 0.5 / static_cast<double>(plan.block.columns);
        step += static_cast<double>(rows.count) *
                std::hypot(cyclesPerStep(target, rows.size, vectors, 1, indexLoads), fetching);
        loops +=
            static_cast<double>(rows.count) *
            (mispredict + static_cast<double>(rows.size * vectors) * (plan.sections > 1 ? 3 : 1));
      }
      // In and out, either of which may have to be transposed.
      double moving = static_cast<double>(plan.depth * plan.parts) * 2 +
                      static_cast<double>(plan.features) * (epilogueCycles(workload) + 1.5);
      cycles += static_cast<double>(panel.count) *
                (steps * step + static_cast<double>(plan.blockRows * plan.sections) * loops +
                 moving * static_cast<double>(vectors));
    }
    int64_t panelsInBlock = ceilDiv(plan.panels.count(), plan.tokenBlocks);
    cycles += reloadCycles(target, static_cast<double>(3 * plan.storedBytes * plan.tokenBlocks),
                           INT64_MAX) +
              reloadCycles(target,
                           static_cast<double>(3 * plan.storedBytes *
                                               (plan.panels.count() - plan.tokenBlocks)),
                           partBytes + plan.depth * plan.width * 4);
    cycles *= static_cast<double>(panelsInBlock * plan.tokenBlocks + 3 * plan.panels.count()) /
              static_cast<double>(4 * plan.panels.count());
    cycles +=
        exchangeCycles(target, plan.tokens * (plan.depth + plan.features) * 4, plan.tokenBlocks);
    // A panel that does not divide the tokens makes the next kernel stage its input.
    if (plan.tokens % plan.width != 0)
      cycles *= 1.06;

    int64_t rows = plan.rowTiles.largest(), vectors = schedule["vectors"];
    int64_t tiles = plan.tokenBlocks * plan.parts;
    return {.time = elapsedTime(target, {.compute = cycles}, tiles, plan.storedBytes),
            .tasks = tiles,
            .registers = registersFor(target, rows, vectors),
            .unrolled = rows * vectors * std::min<int64_t>(plan.block.columns, 4),
            .loadsPerStep =
                static_cast<double>(rows + vectors + 1) / static_cast<double>(rows * vectors),
            .usefulShare = static_cast<double>(plan.tokens) /
                           static_cast<double>(roundUp(plan.tokens, target.lanes)),
            .innerBytes = sectionBytes,
            .outerBytes = partBytes + plan.depth * plan.width * 4,
            .streamedBytes = plan.storedBytes * plan.tokenBlocks};
  }

  LayoutPreferences preferences(Workload workload, const Schedule &schedule) const override {
    Plan plan(workload.op, workload.target, schedule);
    return {.result = Layout::blocked({plan.tokens, plan.features}, 0, plan.width, 0),
            .packing = BsrPacking{plan.block.rows, plan.block.columns, plan.section, plan.span,
                                  plan.parts}};
  }

  /// Adds one section of one block row into its rows of `sums`.
  static void emitBlockRow(Kernel &kernel, const Plan &plan, const BsrArrays &weight,
                           const Buffer &panel, const Buffer &sums, const Index &section,
                           const Index &blockRow, int64_t vectors) {
    int64_t lanes = kernel.target.lanes;
    Lanes whole{1, lanes, lanes};
    Range blocks = weight.blocksOf(section, blockRow);
    kernel.loop(plan.rowTiles, [&](const Chunk &rows) {
      RegisterTile tile = RegisterTile::zeros(kernel, rows.size, vectors);
      if (plan.sections > 1)
        for (int64_t i = 0; i < std::ssize(tile.sums); ++i)
          tile.sums[i] = sums.load({rows.start + i / vectors, i % vectors * lanes}, whole);
      tile.sums = kernel.loop(blocks, tile.sums, [&](const Index &block, Values carried) {
        return weight.forEachColumn(
            block, std::move(carried), [&](const Index &k, const Buffer &values, Values partial) {
              RegisterTile next{rows.size, vectors, std::move(partial)};
              next.accumulate(
                  kernel, [&](int64_t row) { return values.load({rows.start + row}); },
                  [&](int64_t vector) { return panel.load({k, vector * lanes}, whole); });
              return next.sums;
            });
      });
      tile.store(sums, rows.start, 0);
    });
  }

  void generate(Kernel &kernel, const Schedule &schedule) const override {
    Plan plan(kernel.op, kernel.target, schedule);
    BsrArrays weight(kernel);
    Buffer input = kernel.arguments[0].transposed({1, 0});
    bool isInPanels = input.layout().dimensions ==
                          Layout::blocked({plan.depth, plan.tokens}, 1, plan.width, 0).dimensions &&
                      plan.tokens % plan.width == 0;
    Layout panelLayout = Layout::plain({plan.depth, plan.width});
    std::optional<Buffer> staged =
        isInPanels ? std::nullopt : std::optional(kernel.scratch(panelLayout));
    Buffer sums = kernel.scratch({plan.span, plan.width});
    Epilogue epilogue = kernel.epilogue();

    Point task = kernel.task({plan.tokenBlocks, plan.parts});
    Range spans = weight.spansOf(task[1]);
    kernel.loop(
        plan.panels, kernel.share(task[0], plan.tokenBlocks, plan.panels.count()),
        [&](const Chunk &tokens) {
          int64_t vectors = ceilDiv(tokens.size, kernel.target.lanes);
          Buffer panel = staged ? *staged : input.from(1, tokens.start).viewed(panelLayout);
          if (staged)
            copyMatrix(kernel, input.from(1, tokens.start), panel, plan.depth, tokens.size);
          kernel.loop(Chunks::fixed(plan.features, plan.span), spans, [&](const Chunk &span) {
            int64_t blockRows = ceilDiv(span.size, plan.block.rows);
            if (plan.sections > 1)
              kernel.loop(blockRows * plan.block.rows, [&](const Index &row) {
                RegisterTile::zeros(kernel, 1, vectors).store(sums, row, 0);
              });
            kernel.loop(plan.sections, [&](const Index &section) {
              kernel.loop(blockRows, [&](const Index &row) {
                emitBlockRow(kernel, plan, weight, panel, sums.from(0, row * plan.block.rows),
                             section, span.number * (plan.span / plan.block.rows) + row, vectors);
              });
            });
            epilogue.storeFrom(sums.transposed({1, 0}), tokens, span);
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
