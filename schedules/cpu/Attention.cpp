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
//
// Of open queries, those after the last whole panel are taken one masked vector at a time.
#include "schedules/cpu/Algorithms.h"
#include "schedules/cpu/Tasks.h"
#include "schedules/emit/BlockedSum.h"
#include "schedules/emit/KLoop.h"
#include "schedules/emit/ScalarBody.h"
#include "schedules/emit/VectorMath.h"
#include "schedules/model/Bytes.h"
#include "schedules/model/Costs.h"
#include "schedules/model/PlannedSizes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace tenon {
namespace {

template <typename T>
struct AttentionKnobs {
  T rows;        ///< keys, or features of the values, in a register tile
  T vectors;     ///< of queries in a register tile, and so in a panel
  T unroll;      ///< of both products' loops over K
  T queryBlocks; ///< tasks for each head, which each stage its keys and values; if open, the most

  void forEach(auto &&knob) {
    knob("rows", rows);
    knob("vectors", vectors);
    knob("unroll", unroll);
    knob("query_blocks", queryBlocks);
  }
};

/// With wider panels, the scores soon outgrow L1.
constexpr int64_t mostVectors = 4;

/// Open keys are padded to whole tiles, so theirs is no taller by default.
constexpr int64_t tallestOpenTile = 8;

/// The softmax's denominator is one running sum over this many keys at most, and beyond that a sum
/// of blocks. All its terms are positive, so its error grows faster than a product's.
constexpr int64_t longestDenominator = 256, denominatorBlock = 64;

// Costs, fitted to measurements.
constexpr double stagedBytesPerCycle = 16;
constexpr double softmaxCycles = 8; ///< for each vector of scores

struct AttentionShape {
  static AttentionShape of(Operation *op) {
    ArrayRef<Extent> query = shapeOf(op->getOperand(0)), value = shapeOf(op->getOperand(2));
    return {productOf(query.drop_back(2)), query.end()[-2], value.end()[-2], query.back(),
            value.back()};
  }

  AttentionShape planned() const {
    return {plannedBatch(heads), plannedSize(queries), plannedSize(keys), plannedSize(keyFeatures),
            plannedSize(valueFeatures)};
  }

  double multiplyAdds() const {
    return std::max(real(heads) * real(queries) * real(keys) * real(keyFeatures + valueFeatures),
                    1.0);
  }

  Extent heads, queries, keys, keyFeatures, valueFeatures;
};

struct Plan : AttentionShape {
  Plan(const AttentionShape &shape, const Target &target, const AttentionKnobs<int64_t> &knobs)
      : AttentionShape(shape), width(knobs.vectors * target.lanes),
        panels(Chunks::fixed(queries, width)),
        queryBlocks(maximum(minimum(knobs.queryBlocks, panels.count()), 1)) {}

  /// For open queries: cuts them only as far as the heads do not already make `tasks`.
  void cutInto(Extent tasks) {
    queryBlocks = maximum(minimum(queryBlocks, ceilDiv(tasks, maximum(heads, 1))), 1);
  }

  int64_t width; ///< queries in a panel
  Chunks panels;
  Extent queryBlocks;
};

/// A copy of a matrix in scratch, with the same inner dimension and no gaps. It has room for
/// `rows`.
Buffer staged(Kernel &kernel, const Buffer &matrix, Extent rows) {
  Shape shape = matrix.layout().shape();
  int64_t inner = matrix.layout().innerDimension().value_or(1);
  Buffer copy = kernel.scratch(Layout::blocked({rows, shape[1]}, inner, 0, 0));
  copyMatrix(kernel, matrix, copy, shape[0], shape[1]);
  return copy;
}

/// The scores of one vector of queries, against all keys.
class ScoreColumn {
public:
  ScoreColumn(const Kernel &kernel, const Buffer &scores, Extent keys, int64_t vector)
      : kernel_(kernel), scores_(scores), keys_(keys), column_(vector * kernel.target.lanes),
        whole_{1, kernel.target.lanes, kernel.target.lanes} {}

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
    SumBlocking blocking = keys_.highest() <= longestDenominator
                               ? SumBlocking::none()
                               : SumBlocking{keys_ / unroll, denominatorBlock / unroll};
    Expr sum = blockedSum(kernel_, keys_ / unroll, blocking, {kernel_.floats(0)}, addRounds)[0];
    sum = kernel_.loop({keys_ - keys_ % unroll, keys_}, {sum}, [&](const Index &key, Values last) {
      return Values{addKey(key, last[0])};
    })[0];
    // With no keys, the result is an empty sum: 0, and not 0 / 0.
    return keys_.lowest() > 0 ? sum : select(equal(sum, 0), sum.like(1), sum);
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
  Extent keys_;
  int64_t column_;
  Lanes whole_;
};

/// Turns `scores` into the numerators of their softmax, and gives the reciprocal of the denominator
/// for each vector of queries.
Values emitSoftmax(const Kernel &kernel, const Buffer &scores, Extent keys, int64_t vectors) {
  Values scales;
  for (int64_t vector = 0; vector < vectors; ++vector) {
    ScoreColumn column(kernel, scores, keys, vector);
    Expr sum = column.exponentiate();
    if (cast<AttentionOp>(kernel.op).getZeroNan())
      sum = column.zeroNanQueries(sum);
    scales.push_back(1 / sum);
  }
  return scales;
}

/// One head, with its keys and values staged.
class Head {
public:
  Head(Kernel &kernel, const Plan &plan, const AttentionKnobs<int64_t> &knobs, Point head)
      : kernel_(kernel), plan_(plan), rows_(knobs.rows), options_{.unroll = knobs.unroll},
        head_(std::move(head)),
        paddedKeys_(plan.keys.isOpen() ? roundUp(plan.keys, rows_) : plan.keys),
        keys_(staged(kernel, transposed(kernel.arguments[1]), paddedKeys_)),
        values_(staged(kernel, transposed(kernel.arguments[2]), plan.valueFeatures)),
        queries_(kernel.scratch({plan.keyFeatures, plan.width})),
        scores_(kernel.scratch({paddedKeys_, plan.width})),
        results_(kernel.scratch({plan.valueFeatures, plan.width})) {}

  void emitPanels(const Range &panels) const {
    if (plan_.queries.isFixed())
      return kernel_.loop(plan_.panels, panels,
                          [&](const Chunk &panel) { emitPanel(panel.start, panel.size); });
    int64_t width = plan_.width, lanes = kernel_.target.lanes;
    Index wholeEnd = kernel_.min(panels.end, plan_.queries / width);
    kernel_.loop({panels.begin, wholeEnd},
                 [&](const Index &panel) { emitPanel(panel * width, width); });
    Range vectors{kernel_.max(panels.begin, wholeEnd) * (width / lanes),
                  kernel_.min(panels.end * (width / lanes), ceilDiv(plan_.queries, lanes))};
    kernel_.loop(vectors, [&](const Index &vector) {
      inPiece(kernel_, plan_.queries, lanes, vector,
              [&](const Index &start, const Index &size) { emitPanel(start, size); });
    });
  }

private:
  Buffer transposed(const Buffer &tensor) const { return tensor.fixed(head_).transposed({1, 0}); }

  /// A `size` that is known only at run time is at most one vector.
  void emitPanel(const Index &start, const Index &size) const {
    auto op = cast<AttentionOp>(kernel_.op);
    auto ofPanel = [&](const Buffer &tensor) { return transposed(tensor).from(1, start); };
    int64_t vectors = ceilDiv(size.high().fixed(), kernel_.target.lanes);
    int64_t columns = vectors * kernel_.target.lanes;
    copyMatrix(kernel_, ofPanel(kernel_.arguments[0]), queries_, plan_.keyFeatures, size);

    ArrayRef<Buffer> extras =
        ArrayRef(kernel_.arguments).drop_back().take_back(op.getExtras().size());
    emitScores({kernel_, op.getScore(), {llvm::map_to_vector<4>(extras, ofPanel), scores_}}, size,
               columns);

    Values scales = emitSoftmax(kernel_, scores_, plan_.keys, vectors);
    kernel_.loop(Chunks::even(plan_.valueFeatures, rows_), [&](const Chunk &rows) {
      RegisterTile tile = multiplyTile(kernel_, values_, rows, scores_, columns, options_);
      for (auto [i, accumulator] : llvm::enumerate(tile.accumulators))
        accumulator = accumulator * scales[i % vectors];
      tile.store(results_, rows.start, 0);
    });
    copyMatrix(kernel_, results_, ofPanel(kernel_.arguments.back()), plan_.valueFeatures, size);
  }

  /// Open keys are multiplied in whole tiles. Of the last, only the rows that exist are scored.
  void emitScores(const Epilogue &scoring, const Index &queries, int64_t columns) const {
    auto multiply = [&](const Chunk &rows) {
      return multiplyTile(kernel_, keys_, rows, queries_, columns, options_);
    };
    if (plan_.keys.isFixed() && queries.isConstant())
      return kernel_.loop(Chunks::fixed(plan_.keys, rows_), [&](const Chunk &rows) {
        scoring.store(multiply(rows), rows.start, 0, queries.fixed());
      });
    auto scoreInScratch = [&](const Chunk &rows, const Index &existing) {
      multiply(rows).store(scores_, rows.start, 0);
      scoring.storeFrom(scores_.from(0, rows.start), {rows.start, 0}, existing, queries);
    };
    if (plan_.keys.isFixed())
      return kernel_.loop(Chunks::fixed(plan_.keys, rows_),
                          [&](const Chunk &rows) { scoreInScratch(rows, rows.size); });
    Extent scoredInline = queries.isConstant() ? plan_.keys / rows_ : 0;
    kernel_.loop(scoredInline, [&](const Index &tile) {
      scoring.store(multiply({tile, tile * rows_, rows_}), tile * rows_, 0, queries.fixed());
    });
    kernel_.loop({scoredInline, paddedKeys_ / rows_}, [&](const Index &tile) {
      inPiece(kernel_, plan_.keys, rows_, tile, [&](const Index &start, const Index &existing) {
        scoreInScratch({tile, start, rows_}, existing);
      });
    });
  }

  Kernel &kernel_;
  const Plan &plan_;
  int64_t rows_;
  KLoopOptions options_;
  Point head_;
  Extent paddedKeys_;
  Buffer keys_, values_, queries_, scores_, results_;
};

class FusedAttention : public TypedAlgorithm<AttentionKnobs, Kernel> {
  StringRef name() const override { return "attention"; }

  bool applies(Workload workload) const override {
    return isa<AttentionOp>(workload.op) && elementOf(workload.op->getOperand(0)).isF32();
  }

  Space space(Workload workload) const override {
    Extent vectors = ceilDiv(shapeOf(workload.op->getOperand(0)).end()[-2], workload.target.lanes);
    return {.rows = allUpTo(workload.target.registers / 2 - 1),
            .vectors = allUpTo(vectors, mostVectors),
            .unroll = {2, 4, 8},
            .queryBlocks = countsUpTo(vectors)};
  }

  Knobs defaultKnobs(Workload workload) const override {
    Space space = this->space(workload);
    if (AttentionShape::of(workload.op).queries.isOpen()) {
      // What is left after the whole panels is slower, so they are narrow.
      space.vectors = {1, 2};
      space.rows = allUpTo(std::min(space.rows.back(), tallestOpenTile));
      space.queryBlocks = {space.queryBlocks.back()};
    }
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
    AttentionShape shape = AttentionShape::of(workload.op);
    Plan plan(shape.planned(), target, knobs);
    if (shape.queries.isOpen())
      plan.cutInto(target.threads);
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
    double exchanging =
        exchangeCycles(target, plan.queries.fixed() * rowBytes, plan.queryBlocks.fixed());
    double heads = real(plan.heads);
    TaskCycles work{
        .compute = heads * computing, .cache = heads * staging, .crossCore = heads * exchanging};

    auto micro = MicroKernel::float32(workload.op->getContext(), target, knobs.rows, knobs.vectors);
    int64_t tasks = (plan.heads * plan.queryBlocks).fixed();
    return {.time = elapsedTime(target, work, tasks) * (shape.multiplyAdds() / plan.multiplyAdds()),
            .tasks = tasks,
            .registers = micro.registers(target),
            .unrolled = knobs.rows * knobs.vectors * knobs.unroll,
            .loadsPerStep = micro.loadsPerMultiplyAdd(),
            .innerBytes = plan.keys.fixed() * plan.width * floatBytes,
            .outerBytes = plan.keys.fixed() * rowBytes};
  }

  void generate(Kernel &kernel, const Knobs &knobs) const override {
    Plan plan(AttentionShape::of(kernel.op), kernel.target, knobs);
    if (plan.queries.isOpen())
      plan.cutInto(unwrap(kernel.mostTasks));
    Point task = kernel.task({plan.queryBlocks, plan.heads});
    Head head(kernel, plan, knobs,
              kernel.split(task[1], shapeOf(kernel.op->getResult(0)).drop_back(2)));
    head.emitPanels(kernel.share(task[0], plan.queryBlocks, plan.panels.count()));
  }
};

} // namespace

const CpuAlgorithm &fusedAttention() {
  static const FusedAttention algorithm;
  return algorithm;
}

} // namespace tenon
