// Sparse matmul of bytes, with vectors along the tokens. A dot product takes several values of K,
// so the packer groups a block row's stored columns, wherever they lie, and the kernel interleaves
// the rows of the activations that a group selects. That is done once for all of a block's rows.
//
//   for panel of tokens of this task:
//     stage the panel, as [K, tokens]
//     for span of features of this task:
//       for block row of the span:
//         first tile of features:    for group:  interleave its rows;  keep the words;  multiply
//         for each other tile:       for group:  multiply by the words that were kept
//       epilogue
//
// A panel of very few tokens would leave most lanes empty, and is left to SparseToken.h.
#include "ir/weights/WeightBounds.h"
#include "schedules/SparseShape.h"
#include "schedules/cpu/integer/IntegerGemm.h"
#include "schedules/cpu/integer/SparseToken.h"
#include "schedules/cpu/sparse/SparseTasks.h"
#include "schedules/emit/BsrArrays.h"
#include "schedules/emit/DotProduct.h"
#include "schedules/emit/StagedInput.h"
#include "schedules/emit/TileLoop.h"
#include "schedules/model/Costs.h"
#include "schedules/model/PlannedSizes.h"

#include <numeric>

namespace tenon {
namespace {

template <typename T>
struct SparseWordKnobs {
  BlockKnobs<T> block;
  T rows;        ///< features in a register tile
  T width;       ///< registers that a row of the panel fills
  T span;        ///< features that are summed in scratch before their epilogue
  T tokenBlocks; ///< tasks along the tokens
  T parts;       ///< tasks along the features, with equally many stored blocks

  void forEach(auto &&knob) {
    block.forEach(knob);
    knob("rows", rows);
    knob("width", width);
    knob("span", span);
    knob("token_blocks", tokenBlocks);
    knob("parts", parts);
  }
};

constexpr int64_t mostParts = 64, indexBytes = 2;

/// The words in 128 bits, beyond which x86 interleaves nothing.
constexpr int64_t segment = 4;

// The costs of this kernel's own loops, for each vector.
constexpr double stagingCycles = 1;     ///< of the input
constexpr double interleaveCycles = 1;  ///< of words, with its share of the loads and indices
constexpr double unstagingCycles = 1.5; ///< of the result

struct Plan : SparseShape {
  Plan(Operation *op, const Target &target, Dot dot, const SparseWordKnobs<int64_t> &knobs)
      : Plan(SparseShape(op, knobs.block), op, target, dot, knobs) {}
  Plan(const SparseShape &shape, Operation *op, const Target &target, Dot dot,
       const SparseWordKnobs<int64_t> &knobs)
      : SparseShape(shape), dot(dot), depth(formatOf(dot).depth), lanes(target.lanes),
        vectors(knobs.width * depth), width(vectors * lanes), panels(Chunks::fixed(tokens, width)),
        featureTiles(Chunks::even(block.rows, knobs.rows)),
        span(roundUp(minimum(knobs.span, features).fixed(), block.rows)),
        tokenBlocks(std::min(knobs.tokenBlocks, panels.count().highest())),
        parts(std::min(knobs.parts, ceilDiv(features.fixed(), span))),
        multiplyAdd(MultiplyAdd::of(dot, op->getContext(), target, hasUnsignedInput(op))) {
    multiplyAdd.isTransposed = true;
    storedBytes = steps() * (block.rows * formatOf(dot).valueBytes + indexBytes);
  }

  /// A block row's last group is half empty on average.
  double groups() const { return real(steps()) / real(depth) + real(blockRows) / 2; }

  double tokenCycles() const { return sparseTokenCycles(multiplyAdd, block.rows); }

  /// Up to this many tokens are faster one by one than in a vector, where each row takes a step.
  int64_t fewTokens() const {
    double together = real(block.rows) * multiplyAdd.cycles + real(depth) * interleaveCycles;
    return std::clamp<int64_t>(static_cast<int64_t>(together / tokenCycles()), 1, lanes - 1);
  }

  int64_t panelBytes() const { return k.fixed() * width * formatOf(dot).valueBytes; }

  Dot dot;
  int64_t depth, lanes;
  int64_t vectors, width; ///< of tokens in a panel, and those tokens
  Chunks panels, featureTiles;
  int64_t span;
  int64_t tokenBlocks, parts;
  MultiplyAdd multiplyAdd;
};

/// For one panel of some `tokens`, with its epilogue.
double panelCycles(Workload workload, const Plan &plan, int64_t tokens) {
  const Target &target = workload.target;
  if (tokens <= plan.fewTokens()) {
    double finishing = real(ceilDiv(plan.block.rows, plan.lanes)) * epilogueCycles(workload);
    return real(tokens) * (plan.groups() * plan.tokenCycles() +
                           real(plan.blockRows) * (target.machine.loopExitCycles + finishing));
  }
  int64_t vectors = ceilDiv(tokens, plan.lanes);
  double cycles = real(plan.vectors) * plan.groups() * interleaveCycles +
                  real(plan.k * plan.parts * (vectors + 1)) * stagingCycles;
  for (Chunks::Group features : plan.featureTiles.groups) {
    double start = target.machine.loopExitCycles + real(features.size * vectors);
    double step = MicroKernel{plan.multiplyAdd, features.size, vectors}.cyclesPerStep(target);
    cycles += real(features.count) * (real(plan.blockRows) * start + plan.groups() * step);
  }
  return cycles + real(plan.features * vectors) * (epilogueCycles(workload) + unstagingCycles);
}

/// Takes elements from `a` and `b` by turns, from the lower or the upper half of each `run`.
Expr unpack(const Emitter &emitter, Expr a, Expr b, int64_t run, int64_t half) {
  int64_t size = widthOf(a);
  auto sources = llvm::map_to_vector(llvm::seq(size), [&](int64_t i) {
    return i % 2 * size + i / run * run + half * run / 2 + i % run / 2;
  });
  return emitter.shuffle(a, b, sources);
}

/// As many vectors of words as there are `rows`. No value leaves its segment, so vector v gets the
/// v-th few of each segment's tokens: `stagePanel` has put them in the order that undoes this.
Values interleaveInSegments(const Emitter &emitter, ArrayRef<Expr> rows, int64_t run) {
  if (rows.size() == 1)
    return Values(rows);
  Values first = interleaveInSegments(emitter, rows.take_front(rows.size() / 2), run);
  Values second = interleaveInSegments(emitter, rows.drop_front(rows.size() / 2), run);
  Values words;
  for (auto [a, b] : llvm::zip(first, second)) {
    int64_t bits = cast<mlir::VectorType>(a.type()).getElementTypeBitWidth();
    for (int64_t half : {0, 1})
      words.push_back(reinterpret(unpack(emitter, a, b, run / std::ssize(first), half),
                                  emitter.builder.getIntegerType(2 * bits)));
  }
  return words;
}

class PanelEmitter {
public:
  PanelEmitter(Kernel &kernel, const Plan &plan, const BsrArrays &weight)
      : kernel_(kernel), plan_(plan), weight_(weight),
        row_{1, plan.depth * plan.lanes, plan.depth * plan.lanes},
        panel_(kernel.scratch(Layout::plain({plan.k, plan.width}), plan.multiplyAdd.operand)),
        // At worst each column of a bounded dot product has a gap for its partner.
        kept_(kernel.scratch(
            Layout::plain({ceilDiv(2 * plan.k, plan.depth), plan.width * plan.depth}),
            plan.multiplyAdd.operand)),
        sums_(
            kernel.scratch(Layout::plain({plan.span, plan.width}), plan.multiplyAdd.accumulator)) {}

  void emit(const Panel &tokens, const Range &spans) const {
    stagePanel(tokens);
    Epilogue epilogue = kernel_.epilogue();
    Index vectors = kernel_.divide(tokens.size + (plan_.lanes - 1), plan_.lanes).first;
    kernel_.loop(Chunks::fixed(plan_.features, plan_.span), spans, [&](const Chunk &span) {
      kernel_.switchOn(vectors, 1, plan_.vectors, [&](int64_t known) {
        kernel_.loop(ceilDiv(span.size, plan_.block.rows), [&](const Index &row) {
          emitBlockRow(weight_.blocksOf(0, span.number * (plan_.span / plan_.block.rows) + row),
                       known, sums_.from(0, row * plan_.block.rows));
        });
      });
      epilogue.storeFrom(sums_.transposed({1, 0}), {tokens.start, span.start}, tokens.size,
                         span.size);
    });
  }

private:
  void stagePanel(const Panel &tokens) const {
    copyInput(kernel_, kernel_.arguments[0].transposed({1, 0}).from(1, tokens.start), panel_,
              plan_.k, tokens.size);
    if (plan_.lanes == segment || plan_.depth == 1)
      return;
    auto order = llvm::map_to_vector(llvm::seq(row_.width), [&](int64_t i) {
      return i / segment % plan_.depth * plan_.lanes + i / segment / plan_.depth * segment +
             i % segment;
    });
    kernel_.loop(plan_.k, [&](const Index &k) {
      for (int64_t first = 0; first < plan_.width; first += row_.width) {
        Expr values = panel_.load({k, first}, row_);
        panel_.store(kernel_.shuffle(values, values, order), {k, first}, row_);
      }
    });
  }

  void emitBlockRow(const Range &groups, int64_t vectors, const Buffer &sums) const {
    Buffer kept =
        kept_.viewed(Layout::plain({largestSize, kept_.extent(1)})).from(0, groups.begin * -1);
    Extent tiles = plan_.featureTiles.count();
    kernel_.loop(plan_.featureTiles, 1, [&](const Chunk &features) {
      emitTile(groups, features, vectors, sums, [&](const Index &group) {
        Values words = wordsOf(group);
        for (int64_t vector = 0; tiles > 1 && vector < vectors; ++vector)
          kept.store(reinterpret(words[vector], kept.element()), {group, vector * row_.width},
                     row_);
        return words;
      });
    });
    kernel_.loop(plan_.featureTiles, {1, tiles}, [&](const Chunk &features) {
      emitTile(groups, features, vectors, sums, [&](const Index &group) {
        return Values(llvm::map_range(llvm::seq(vectors), [&](int64_t vector) {
          return kept.load({group, vector * row_.width}, row_);
        }));
      });
    });
  }

  void emitTile(const Range &groups, const Chunk &features, int64_t vectors, const Buffer &sums,
                function_ref<Values(const Index &group)> wordsOf) const {
    MicroKernel micro{plan_.multiplyAdd, features.size, vectors};
    Values totals =
        kernel_.loop(groups, micro.zeros(kernel_), [&](const Index &group, Values next) {
          Values words = wordsOf(group);
          return micro.step(
              kernel_, std::move(next), 0,
              [&](int64_t row) {
                return loadRows(kernel_, plan_.dot, weight_.wordOf(group, features.start + row));
              },
              [&](int64_t vector) { return words[vector]; });
        });
    micro.total(totals).store(sums, features.start, 0);
  }

  Values wordsOf(const Index &group) const {
    Point ks = weight_.columnsOf(group);
    Values words;
    for (int64_t first = 0; first < plan_.width; first += row_.width) {
      Values rows(
          llvm::map_range(ks, [&](const Index &k) { return panel_.load({k, first}, row_); }));
      words.append(interleaveInSegments(kernel_, rows, segment * plan_.depth));
    }
    return words;
  }

  Kernel &kernel_;
  const Plan &plan_;
  const BsrArrays &weight_;
  Lanes row_; ///< the values that make `depth` vectors of words, or one of those
  Buffer panel_, kept_, sums_;
};

class SparseWords : public TypedAlgorithm<SparseWordKnobs, Kernel> {
public:
  explicit SparseWords(Dot dot) : dot_(dot), name_(nameWith("bsr", dot)) {}

private:
  StringRef name() const override { return name_; }
  bool isSparse() const override { return true; }
  bool isForBytes() const override { return true; }

  bool applies(Workload workload) const override {
    DotFormat format = formatOf(dot_);
    // With more, too many columns of a bounded dot product would find no partner.
    constexpr double mostExcess = 1. / 32;
    return format.rows == 1 && format.words == 1 && canUse(workload, dot_) &&
           (!format.isBounded || excessShareOf(workload.op, dot_) <= mostExcess);
  }

  Space space(Workload workload) const override {
    constexpr int64_t mostVectors = 4;
    int64_t depth = formatOf(dot_).depth;
    Extent widths = ceilDiv(shapeOf(workload.op->getOperand(0))[0], depth * workload.target.lanes);
    return {.block = blockSpace(workload.op),
            .rows = allUpTo(workload.target.registers / 2 - 1),
            .width = allUpTo(widths, mostVectors / depth),
            .span = {16, 32, 64, 128},
            .tokenBlocks = countsUpTo(widths),
            .parts = countsUpTo(mostParts)};
  }

  Knobs defaultKnobs(Workload workload) const override {
    const Target &target = workload.target;
    Target alone = target.withThreads(1);
    Space all = space(workload);
    Sparsity sparsity = unwrap(sparsityOf(workload.op));
    Cheapest cheapestTile(*this, {workload.op, alone});
    for (BlockShape block : llvm::make_first_range(sparsity.blocks))
      for (int64_t width : all.width)
        for (int64_t rows : allUpTo(block.rows, all.rows.back()))
          cheapestTile.offer({{block.rows, block.columns}, rows, width, all.span.front(), 1, 1});
    Knobs knobs = cheapestTile.best();

    // Threads take whole panels if there are enough, since each stages those that it works on.
    int64_t tasks = tasksFor(target, estimate({workload.op, alone}, knobs).time.cycles());
    Extent panels = Plan(workload.op, target, dot_, knobs).panels.count();
    if (panels.isOpen()) {
      knobs.tokenBlocks = all.tokenBlocks.back();
      knobs.parts = std::min(std::max<int64_t>(target.threads, 2), mostParts);
      return knobs;
    }
    tasks = std::min(tasks, std::max<int64_t>(target.threads, 2));
    knobs.tokenBlocks = std::min(std::gcd(tasks, panels.fixed()), all.tokenBlocks.back());
    knobs.parts = std::min(tasks / knobs.tokenBlocks, mostParts);
    return knobs;
  }

  Estimate estimate(Workload workload, const Knobs &knobs) const override {
    const Target &target = workload.target;
    SparseShape shape(workload.op, knobs.block);
    Plan plan(shape.planned(), workload.op, target, dot_, knobs);
    double panels = real(plan.panels.count()), compute = 0;
    int64_t tokenBlocks = plan.tokenBlocks, tasks = tokenBlocks * plan.parts;
    for (Chunks::Group panel : plan.panels.groups)
      compute += real(panel.count) * panelCycles(workload, plan, panel.size);
    double gathered = panels * real(plan.steps() * plan.panelBytes() / plan.k);
    TaskCycles work{.compute = compute,
                    .cache = reloadCycles(target, gathered, plan.panelBytes()) +
                             reloadCycles(target, panels * real(plan.storedBytes), uncached)};

    MicroKernel largest{plan.multiplyAdd, plan.featureTiles.largest(), plan.vectors};
    int64_t tile = largest.rows * largest.vectors;
    return {.time = elapsedTime(target, work, tasks, plan.storedBytes) * shape.typicalShare(),
            .tasks = tasks,
            // Interleaving holds all the words, and needs one register more.
            .registers = tile + plan.vectors + 2 + plan.multiplyAdd.temporaries,
            .unrolled = tile,
            .loadsPerStep = largest.loadsPerMultiplyAdd(),
            .usefulShare = real(plan.tokens) / (panels * real(plan.width)),
            .innerBytes = plan.panelBytes(),
            .outerBytes = plan.storedBytes / plan.parts + plan.panelBytes(),
            .streamedBytes = plan.storedBytes * tokenBlocks};
  }

  LayoutPreferences preferences(Workload workload, const Knobs &knobs) const override {
    Plan plan(workload.op, workload.target, dot_, knobs);
    return {.result = Layout::blocked({plan.tokens, plan.features}, 0, plan.width, 0),
            .packing = BsrPacking{plan.block.rows, plan.block.columns,
                                  roundUp(plan.k.fixed(), plan.block.columns), plan.span,
                                  plan.parts, dot_}};
  }

  void generate(Kernel &kernel, const Knobs &knobs) const override {
    Plan plan(kernel.op, kernel.target, dot_, knobs);
    BsrArrays weight(kernel);
    PanelEmitter emitter(kernel, plan, weight);
    SparseTask task =
        sparseTask(kernel, weight, plan, plan.panels.count(), plan.tokenBlocks, plan.parts);
    forEachPanel(kernel, plan.panels, task.tiles, [&](const Panel &tokens) {
      auto oneByOne = [&] {
        kernel.loop({tokens.start, tokens.start + tokens.size}, [&](const Index &token) {
          emitSparseToken(kernel, weight, token, task.spans);
        });
      };
      kernel.ifInside(tokens.size, plan.fewTokens() + 1, oneByOne,
                      [&] { emitter.emit(tokens, task.spans); });
    });
  }

  Dot dot_;
  std::string name_;
};

} // namespace

const CpuAlgorithm &integerSparse(Dot dot) { return instanceFor<SparseWords>(dot); }

} // namespace tenon
