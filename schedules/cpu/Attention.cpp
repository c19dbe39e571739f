// Attention with vectors along the queries. The softmax then combines nothing across lanes, keys
// and values are only ever broadcast, and just one panel of scores exists at a time.
//
//   stage this head's keys and values
//   for panel of queries of this task:
//     stage the panel, transposed
//     for tile of keys:      scores = score(keys * panel)
//     for key:               largest;  then scores = exp(scores - largest), and their sum
//     for tile of features:  results = values * scores / sum
//     store the results, transposed
#include "schedules/cpu/Algorithms.h"
#include "schedules/emit/BlockedSum.h"
#include "schedules/emit/KLoop.h"
#include "schedules/emit/ScalarBody.h"
#include "schedules/emit/VectorMath.h"
#include "schedules/model/Bytes.h"
#include "schedules/model/Costs.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace tenon {
namespace {

template <typename T>
struct AttentionKnobs {
  T rows;        ///< keys, or features of the values, in a register tile
  T vectors;     ///< of queries in a register tile, and so in a panel
  T unroll;      ///< of both products' loops over K
  T queryBlocks; ///< tasks for each head; each stages the keys and values anew

  void forEach(auto &&knob) {
    knob("rows", rows);
    knob("vectors", vectors);
    knob("unroll", unroll);
    knob("query_blocks", queryBlocks);
  }
};

/// With wider panels, the scores soon outgrow L1.
constexpr int64_t mostVectors = 4;

/// The softmax's denominator is one running sum over this many keys at most, and beyond that a sum
/// of blocks. All its terms are positive, so its error grows faster than a product's.
constexpr int64_t longestDenominator = 256, denominatorBlock = 64;

// Costs, fitted to measurements.
constexpr double stagedBytesPerCycle = 16;
constexpr double softmaxCycles = 8; ///< for each vector of scores

struct Plan {
  Plan(Operation *op, const Target &target, const AttentionKnobs<int64_t> &knobs)
      : heads(countOf(shapeOf(op->getOperand(0)).drop_back(2))),
        queries(shapeOf(op->getOperand(0)).end()[-2]), keys(shapeOf(op->getOperand(2)).end()[-2]),
        keyFeatures(shapeOf(op->getOperand(0)).back()),
        valueFeatures(shapeOf(op->getOperand(2)).back()), width(knobs.vectors * target.lanes),
        panels(Chunks::fixed(queries, width)),
        queryBlocks(std::min(knobs.queryBlocks, panels.count().fixed())) {}

  int64_t heads;
  Extent queries, keys, keyFeatures, valueFeatures;
  int64_t width; ///< queries in a panel
  Chunks panels;
  int64_t queryBlocks;
};

/// A copy of a matrix in scratch, with the same inner dimension and no gaps.
Buffer staged(Kernel &kernel, const Buffer &matrix) {
  Shape shape = matrix.layout().shape();
  Buffer copy =
      kernel.scratch(Layout::blocked(shape, matrix.layout().innerDimension().value_or(1), 0, 0));
  copyMatrix(kernel, matrix, copy, shape[0], shape[1]);
  return copy;
}

/// The scores of one vector of queries, against all keys.
class ScoreColumn {
public:
  ScoreColumn(const Kernel &kernel, const Buffer &scores, int64_t vector)
      : kernel_(kernel), scores_(scores), keys_(scores.extent(0).fixed()),
        column_(vector * kernel.target.lanes), whole_{1, kernel.target.lanes, kernel.target.lanes} {
  }

  /// Replaces each score with exp(score - largest), and gives the sum of those.
  Expr exponentiate() const {
    constexpr int64_t unroll = 2;
    Expr shift = largest();
    auto addKey = [&](const Index &key, Expr sum) {
      Expr power = vectorExpOfNegative(load(key) - shift);
      store(power, key);
      return sum + power;
    };
    auto addRounds = [&](const Range &rounds, const Values &initial) {
      return kernel_.loop(rounds, initial, [&](const Index &round, Values sum) {
        for (int64_t turn = 0; turn < unroll; ++turn)
          sum[0] = addKey(round * unroll + turn, sum[0]);
        return sum;
      });
    };
    SumBlocking blocking = keys_ <= longestDenominator
                               ? SumBlocking::none()
                               : SumBlocking{keys_ / unroll, denominatorBlock / unroll};
    Expr sum = blockedSum(kernel_, keys_ / unroll, blocking, {kernel_.floats(0)}, addRounds)[0];
    for (int64_t key = keys_ - keys_ % unroll; key < keys_; ++key)
      sum = addKey(key, sum);
    return sum;
  }

  /// Gives weights of 0 to the queries whose `sum` is NaN, and gives the sum with 1 for those. They
  /// still multiply the values, so that a NaN or an infinity among those shows.
  Expr zeroNanQueries(Expr sum) const {
    Expr isNumber = equal(sum, sum),
         total = kernel_.lane(kernel_.acrossLanes(Combiner::Sum, sum), 0);
    Value hasNone = equal(total, total).to<mlir::arith::ExtUIOp>(kernel_.builder.getI64Type());
    kernel_.ifInside(Index::of(hasNone, 0, 1), 1, [&] {
      kernel_.loop(keys_,
                   [&](const Index &key) { store(select(isNumber, load(key), sum.like(0)), key); });
    });
    return select(isNumber, sum, sum.like(1));
  }

private:
  Expr load(const Index &key) const { return scores_.load({key, column_}, whole_); }
  void store(Expr value, const Index &key) const { scores_.store(value, {key, column_}, whole_); }

  /// This ignores a NaN, whose own power will make the sum NaN.
  Expr largest() const {
    constexpr int64_t partials = 4; // to hide the latency of a comparison
    auto larger = [](Expr a, Expr b) { return select(a > b, a, b); };
    Values tops = kernel_.unrolledLoop(keys_, partials, Values(partials, kernel_.floats(-HUGE_VAL)),
                                       [&](const Index &key, int64_t turn, Values top) {
                                         top[turn] = larger(load(key), top[turn]);
                                         return top;
                                       });
    return larger(larger(tops[0], tops[1]), larger(tops[2], tops[3]));
  }

  const Kernel &kernel_;
  const Buffer &scores_;
  int64_t keys_;
  int64_t column_;
  Lanes whole_;
};

/// Turns `scores` into the numerators of their softmax, and gives the reciprocal of the denominator
/// for each vector of queries.
Values emitSoftmax(const Kernel &kernel, const Buffer &scores, int64_t vectors) {
  Values scales;
  for (int64_t vector = 0; vector < vectors; ++vector) {
    ScoreColumn column(kernel, scores, vector);
    Expr sum = column.exponentiate();
    if (cast<AttentionOp>(kernel.op).getZeroNan())
      sum = column.zeroNanQueries(sum);
    scales.push_back(1 / sum);
  }
  return scales;
}

class FusedAttention : public TypedAlgorithm<AttentionKnobs, Kernel> {
  StringRef name() const override { return "attention"; }

  bool applies(Workload workload) const override {
    return isa<AttentionOp>(workload.op) && elementOf(workload.op->getOperand(0)).isF32();
  }

  Space space(Workload workload) const override {
    Extent vectors = ceilDiv(shapeOf(workload.op->getOperand(0)).end()[-2], workload.target.lanes);
    return {.rows = allUpTo(workload.target.registers / 2 - 1),
            .vectors = allUpTo(minimum(vectors, mostVectors)),
            .unroll = {2, 4, 8},
            .queryBlocks = countsUpTo(vectors)};
  }

  Knobs defaultKnobs(Workload workload) const override {
    Space space = this->space(workload);
    Cheapest cheapest(*this, workload);
    for (int64_t rows : space.rows)
      for (int64_t vectors : space.vectors)
        for (int64_t blocks : space.queryBlocks)
          cheapest.offer({.rows = rows, .vectors = vectors, .unroll = 4, .queryBlocks = blocks});
    return cheapest.best();
  }

  /// For [m, k] by a panel that is `vectors` wide.
  static double gemmCycles(Workload workload, const Knobs &knobs, Extent m, Extent k,
                           int64_t vectors) {
    const Target &target = workload.target;
    double cycles = 0;
    for (Chunks::Group rows : Chunks::even(m, knobs.rows).groups) {
      auto micro = MicroKernel::float32(workload.op->getContext(), target, rows.size, vectors);
      // The panel's loads count twice, which favours narrow panels, whose scores stay in L1.
      double step = micro.cyclesPerStep(target, real(vectors));
      cycles += real(rows.count) * (target.machine.loopExitCycles + real(k) * step);
    }
    return cycles;
  }

  Estimate estimate(Workload workload, const Knobs &knobs) const override {
    const Target &target = workload.target;
    Plan plan(workload.op, target, knobs);
    int64_t rowBytes = (plan.keyFeatures + plan.valueFeatures).fixed() * floatBytes;
    double scoringCycles = real(operationsIn(cast<AttentionOp>(workload.op).getScore())) /
                           target.machine.simpleOpsPerCycle;

    double computing = 0;
    for (Chunks::Group panel : plan.panels.groups) {
      int64_t vectors = ceilDiv(panel.size, target.lanes);
      computing +=
          real(panel.count) * (gemmCycles(workload, knobs, plan.keys, plan.keyFeatures, vectors) +
                               gemmCycles(workload, knobs, plan.valueFeatures, plan.keys, vectors) +
                               real(plan.keys * vectors) * (softmaxCycles + scoringCycles));
    }
    double staging = real(plan.queryBlocks * plan.keys * rowBytes) / stagedBytesPerCycle;
    double exchanging = exchangeCycles(target, plan.queries.fixed() * rowBytes, plan.queryBlocks);
    double heads = real(plan.heads);
    TaskCycles work{
        .compute = heads * computing, .cache = heads * staging, .crossCore = heads * exchanging};

    auto micro = MicroKernel::float32(workload.op->getContext(), target, knobs.rows, knobs.vectors);
    int64_t tasks = plan.heads * plan.queryBlocks;
    return {.time = elapsedTime(target, work, tasks),
            .tasks = tasks,
            .registers = micro.registers(target),
            .unrolled = knobs.rows * knobs.vectors * knobs.unroll,
            .loadsPerStep = micro.loadsPerMultiplyAdd(),
            .innerBytes = plan.keys.fixed() * plan.width * floatBytes,
            .outerBytes = plan.keys.fixed() * rowBytes};
  }

  void generate(Kernel &kernel, const Knobs &knobs) const override {
    auto op = cast<AttentionOp>(kernel.op);
    Plan plan(op, kernel.target, knobs);
    Point task = kernel.task({plan.queryBlocks, plan.heads});
    Point head = kernel.split(task[1], shapeOf(op).drop_back(2));
    auto transposed = [&](const Buffer &tensor) { return tensor.fixed(head).transposed({1, 0}); };
    ArrayRef<Buffer> extras =
        ArrayRef(kernel.arguments).drop_back().take_back(op.getExtras().size());

    Buffer keys = staged(kernel, transposed(kernel.arguments[1]));
    Buffer values = staged(kernel, transposed(kernel.arguments[2]));
    Buffer queries = kernel.scratch({plan.keyFeatures, plan.width});
    Buffer scores = kernel.scratch({plan.keys, plan.width});
    Buffer results = kernel.scratch({plan.valueFeatures, plan.width});
    KLoopOptions options{.unroll = knobs.unroll};

    Range ownPanels = kernel.share(task[0], plan.queryBlocks, plan.panels.count());
    kernel.loop(plan.panels, ownPanels, [&](const Chunk &panel) {
      auto ofPanel = [&](const Buffer &tensor) { return transposed(tensor).from(1, panel.start); };
      int64_t vectors = ceilDiv(panel.size, kernel.target.lanes);
      int64_t columns = vectors * kernel.target.lanes;
      copyMatrix(kernel, ofPanel(kernel.arguments[0]), queries, plan.keyFeatures, panel.size);

      Epilogue scoring(kernel, op.getScore(), {llvm::map_to_vector<4>(extras, ofPanel), scores});
      kernel.loop(Chunks::fixed(plan.keys, knobs.rows), [&](const Chunk &rows) {
        RegisterTile tile = multiplyTile(kernel, keys, rows, queries, columns, options);
        scoring.store(tile, rows.start, 0, panel.size);
      });

      Values scales = emitSoftmax(kernel, scores, vectors);
      kernel.loop(Chunks::even(plan.valueFeatures, knobs.rows), [&](const Chunk &rows) {
        RegisterTile tile = multiplyTile(kernel, values, rows, scores, columns, options);
        for (auto [i, accumulator] : llvm::enumerate(tile.accumulators))
          accumulator = accumulator * scales[i % vectors];
        tile.store(results, rows.start, 0);
      });
      copyMatrix(kernel, results, ofPanel(kernel.arguments.back()), plan.valueFeatures, panel.size);
    });
  }
};

} // namespace

const CpuAlgorithm &fusedAttention() {
  static const FusedAttention algorithm;
  return algorithm;
}

} // namespace tenon
