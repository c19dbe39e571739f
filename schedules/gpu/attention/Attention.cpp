// Fused attention with an online softmax, as in FlashAttention. A work-group takes a tile of one
// head's result, and goes through the keys in tiles as wide as that. Both products are staged.
//
//   for tile of the keys that these queries see:
//     scores = score(queries * keys)
//     largest = max(largest, scores), across the work-items of a row
//     exps = exp(scores - largest), into local memory
//     rescale the sum and the weighted values to the new largest
//     sum += exps;  weighted += exps * values
//   store weighted / sum
//
// Where the keys are split among work-groups, a second launch merges the parts in the same way.
#include "schedules/emit/ScalarBody.h"
#include "schedules/gpu/Softmax.h"
#include "schedules/gpu/attention/Heads.h"
#include "schedules/gpu/gemm/DenseGemm.h"
#include "schedules/gpu/gemm/Staging.h"

namespace tenon::gpu {
namespace {

template <typename T>
struct AttentionKnobs {
  TileKnobs<T> tile; ///< of the result, and of the scores
  StagingKnobs<T> staging;
  T splits; ///< work-groups that split the keys of one tile

  void forEach(auto &&knob) {
    tile.forEach(knob);
    staging.forEach(knob);
    knob(splitsKnob, splits);
  }
};

/// For each score: its mask, its exponential, and its share of the rescaling.
constexpr double softmaxInstructions = 20;

/// Up to this many query rows count as a decoder's step.
constexpr int64_t mostDecodingRows = 8;

struct Plan : HeadsShape {
  Plan(Operation *op, const AttentionKnobs<int64_t> &knobs)
      : HeadsShape(op), tiling(matrices, rows, valueFeatures, knobs.tile, {.splits = knobs.splits}),
        scoreStaging(knobs.staging), valueStaging(knobs.staging) {
    valueStaging.kStep = std::gcd(valueStaging.kStep, tileKeys());
  }

  int64_t tileKeys() const { return tiling.tileColumns(); }

  GemmTiling tiling;
  Staging scoreStaging, valueStaging; ///< for the first product, and for the second
};

/// What the first of two launches leaves for each part of the keys.
struct Partials {
  Partials(WorkGroup &kernel, const GemmTiling &tiling)
      : weighted(partialSums(kernel, tiling)),
        softmax(kernel.partials({tiling.runtimeSplits(), tiling.batch, tiling.m, 2})) {}

  Buffer weighted; ///< [splits, matrices, rows, value features]
  Buffer softmax;  ///< [splits, matrices, rows, the largest score and the sum]
};

/// The online softmax of a work-item's rows, as a loop carries it.
struct OnlineSoftmax {
  static OnlineSoftmax from(ArrayRef<Expr> carried, int64_t rows) {
    return {Values(carried.take_front(rows)), Values(carried.slice(rows, rows)),
            Values(carried.drop_front(2 * rows))};
  }
  Values carried() const {
    return llvm::to_vector_of<Expr, 16>(llvm::concat<const Expr>(largest, sums, weighted));
  }

  Values largest;  ///< for each row
  Values sums;     ///< for each row, of this work-item's keys only
  Values weighted; ///< the register tile
};

Expr reduceLanes(const Emitter &emitter, Combiner combiner, ArrayRef<Expr> vectors, Expr start) {
  for (Expr vector : vectors)
    for (int64_t lane = 0; lane < widthOf(vector); ++lane)
      start = vectorCombine(combiner, start, emitter.lane(vector, lane));
  return start;
}

class QueryTile {
public:
  QueryTile(WorkGroup &kernel, const Plan &plan)
      : kernel_(kernel), plan_(plan), tiling_(plan.tiling), tile_(kernel, tiling_),
        head_(kernel, tile_.matrix), seen_(head_.keysSeenBy(tile_.firstRow, tiling_.tileRows())),
        queries_(kernel, head_.queries(), tiling_.tileRows(), plan.scoreStaging),
        keys_(kernel, head_.keys(), plan.tileKeys(), plan.scoreStaging),
        values_(kernel, head_.values(seen_), tiling_.tileColumns(), plan.valueStaging),
        exps_(kernel.scratch(stagedLayout(1, tiling_.tileRows(), plan.tileKeys())).fixed(0, 0)) {}

  void emit() const {
    int64_t rows = tiling_.itemRows;
    Expr zero = Expr::constant(kernel_.builder, kernel_.location, kernel_.builder.getF32Type(), 0);
    OnlineSoftmax start{Values(rows, zero.like(-HUGE_VAL)), Values(rows, zero), tile_.zeros()};
    Range tiles{kernel_.divide(seen_.begin, plan_.tileKeys()).first,
                kernel_.divide(seen_.end + (plan_.tileKeys() - 1), plan_.tileKeys()).first};
    Values end = kernel_.loop(
        tile_.shareOf(tiles), start.carried(), [&](const Index &keyTile, const Values &carried) {
          return addKeys(keyTile, OnlineSoftmax::from(carried, rows)).carried();
        });
    OnlineSoftmax total = OnlineSoftmax::from(end, rows);
    total.sums = kernel_.combineAcross(tile_.rowTeam(), Combiner::Sum, total.sums);
    if (tiling_.splits > 1)
      storePartials(total);
    else
      finish(total);
  }

private:
  Index rowOf(int64_t row) const {
    return kernel_.clamp(tile_.firstRow + tile_.row(row), plan_.rows);
  }

  /// One row of a register tile.
  llvm::MutableArrayRef<Expr> vectorsOf(Values &tile, int64_t row) const {
    return llvm::MutableArrayRef(tile).slice(row * tiling_.vectors, tiling_.vectors);
  }

  Expr splat(Expr scalar) const { return kernel_.splat(scalar, tiling_.width); }

  Values scoresAt(const Index &firstKey) const {
    const Staging &staging = plan_.scoreStaging;
    StagedTile queries = queries_.from(tile_.firstRow), keys = keys_.from(firstKey);
    Extent steps = ceilDiv(plan_.keyFeatures, staging.kStep);
    auto addStep = [&](const Index &step, Values sums) {
      return multiplyStaged(kernel_, tile_, queries.bufferOf(step), keys.bufferOf(step), staging,
                            std::move(sums));
    };
    Values scores =
        sumStagedSteps(kernel_, {queries, keys}, staging, steps,
                       denseBlocking(kernel_.op, steps, staging.kStep), tile_.zeros(), addStep);
    for (int64_t row = 0; row < tiling_.itemRows; ++row)
      for (int64_t vector = 0; Expr &score : vectorsOf(scores, row))
        score = head_.scores(score, rowOf(row), firstKey + tile_.column(vector++));
    return scores;
  }

  /// Shares `exps` with the group, and gives their product with the values.
  Values multiplyByValues(Values exps, const Index &keyTile) const {
    for (int64_t vector = 0; vector < tiling_.vectors; ++vector) {
      Values column;
      for (int64_t row = 0; row < tiling_.itemRows; ++row)
        column.push_back(head_.zeroIfNan(vectorsOf(exps, row)[vector]));
      kernel_.storingTo(exps_).store(column, {tile_.row(0), tile_.column(vector)}, 0,
                                     {1, tiling_.width, tiling_.width});
    }
    const Staging &staging = plan_.valueStaging;
    StagedTile values = values_.from(tile_.firstColumn);
    int64_t stepsInTile = plan_.tileKeys() / staging.kStep;
    Index first = keyTile * stepsInTile, end = first + stepsInTile;
    if (plan_.keys % plan_.tileKeys() != 0)
      end = kernel_.min(end, ceilDiv(plan_.keys, staging.kStep));
    auto addStep = [&](const Index &step, Values sums) {
      return multiplyStaged(kernel_, tile_, exps_.from(1, (step - first) * staging.kStep),
                            values.bufferOf(step), staging, std::move(sums));
    };
    return sumStagedSteps(kernel_, values, staging, {first, end}, SumBlocking::none(),
                          tile_.zeros(), addStep);
  }

  OnlineSoftmax addKeys(const Index &keyTile, OnlineSoftmax running) const {
    Values scores = scoresAt(keyTile * plan_.tileKeys()), largest, rescales;
    for (int64_t row = 0; row < tiling_.itemRows; ++row)
      largest.push_back(
          reduceLanes(kernel_, Combiner::Max, vectorsOf(scores, row), running.largest[row]));
    largest = kernel_.combineAcross(tile_.rowTeam(), Combiner::Max, largest);

    for (int64_t row = 0; row < tiling_.itemRows; ++row) {
      for (Expr &score : vectorsOf(scores, row))
        score = shiftedExp(score, splat(largest[row]));
      rescales.push_back(shiftedExp(running.largest[row], largest[row]));
      Expr sum = reduceLanes(kernel_, Combiner::Sum, vectorsOf(scores, row), largest[row].like(0));
      running.sums[row] = running.sums[row] * rescales[row] + sum;
    }
    running.largest = largest;

    Values added = multiplyByValues(scores, keyTile);
    for (auto [i, weighted] : llvm::enumerate(running.weighted))
      weighted = weighted * splat(head_.zeroIfNan(rescales[i / tiling_.vectors])) + added[i];
    return running;
  }

  void finish(OnlineSoftmax total) const {
    for (int64_t row = 0; row < tiling_.itemRows; ++row)
      for (Expr &weighted : vectorsOf(total.weighted, row))
        weighted = head_.finish(weighted, total.largest[row], total.sums[row], rowOf(row));
    tile_.storeTile(total.weighted, head_.result());
  }

  void storePartials(const OnlineSoftmax &total) const {
    Partials partials(kernel_, tiling_);
    Point part{tile_.split, tile_.matrix};
    tile_.storeTile(total.weighted, kernel_.storingTo(partials.weighted.fixed(part)));
    kernel_.ifInside(tile_.firstColumn + tile_.column(0), 1, [&] {
      for (int64_t row = 0; row < tiling_.itemRows; ++row) {
        Index number = tile_.firstRow + tile_.row(row);
        kernel_.ifInside(number, plan_.rows, [&] {
          partials.softmax.fixed(part).store(total.largest[row], {number, 0});
          partials.softmax.fixed(part).store(total.sums[row], {number, 1});
        });
      }
    });
  }

  WorkGroup &kernel_;
  const Plan &plan_;
  const GemmTiling &tiling_;
  ItemTile tile_;
  Head head_;
  Range seen_;
  StagedTile queries_, keys_, values_;
  Buffer exps_; ///< [rows, keys]
};

/// The second launch, which merges the softmaxes of the parts of the keys, as in Flash-Decoding.
void mergeParts(WorkGroup &kernel, const GemmTiling &tiling) {
  Partials partials(kernel, tiling);
  forEachResultVector(kernel, tiling, [&](const Index &number, const Point &point, Lanes lanes) {
    Head head(kernel, number);
    Buffer softmax = partials.softmax.fixed(1, number).fixed(1, point[0]);
    Expr first = softmax.load({0, 0});
    Expr largest = kernel.loop(tiling.runtimeSplits(), {first}, [&](const Index &part, Values top) {
      return Values{vectorCombine(Combiner::Max, top[0], softmax.load({part, 0}))};
    })[0];
    Values zeros{first.like(0), kernel.splat(first.like(0), lanes.width)};
    Values total = kernel.loop(tiling.runtimeSplits(), zeros, [&](const Index &part, Values sums) {
      Expr rescale = shiftedExp(softmax.load({part, 0}), largest);
      Expr weighted = partials.weighted.fixed({part, number}).load(point, lanes);
      return Values{sums[0] + softmax.load({part, 1}) * rescale,
                    sums[1] + weighted * kernel.splat(head.zeroIfNan(rescale), lanes.width)};
    });
    head.result().store(head.finish(total[1], largest, total[0], point[0]), point, 0, lanes);
  });
}

class FusedAttention : public GpuAlgorithm<AttentionKnobs> {
  StringRef name() const override { return "gpu_attention"; }

  bool applies(Workload workload) const override {
    auto op = dyn_cast<AttentionOp>(workload.op);
    if (!op || !elementOf(op.getQuery()).isF32() || op.getHalfFloat() || op.getCosines())
      return false;
    // Values of one feature would make tiles of one key, on which PoCL 3.1's compiler aborts.
    return HeadsShape(op).valueFeatures != 1;
  }

  Space space(Workload workload) const override {
    HeadsShape shape(workload.op);
    return {.tile = tileSpace(shape.rows, shape.valueFeatures),
            .staging = stagingSpace(),
            .splits = splitsFor(shape.keys)};
  }

  void fillOptional(Workload, Knobs &knobs) const override { defaultToOne(knobs.staging.buffers); }

  Space defaultSpace(Workload workload) const override {
    Space space = this->space(workload);
    // There are two register tiles, so each is half as high as a product's.
    restrictTo(space.tile.rows, 4);
    restrictTo(space.tile.width, widestVector);
    space.staging = defaultStagingSpace();
    // The few queries of a decoder's step leave registers for longer steps, and so fewer barriers.
    if (typicalOf(HeadsShape(workload.op).rows) <= mostDecodingRows)
      space.staging.kStep = {8, 16, 32};
    return space;
  }

  Work work(Workload workload, const Knobs &knobs) const override {
    const GpuModel &gpu = gpuOf(workload);
    Plan plan(workload.op, knobs);
    const GemmTiling &tiling = plan.tiling;
    int64_t kStep = plan.scoreStaging.kStep, keys = plan.tileKeys();
    int64_t keyTiles = ceilDiv(typicalOf(plan.keys), keys * knobs.splits);
    int64_t scoreSteps = ceilDiv(typicalOf(plan.keyFeatures), kStep);
    int64_t scores = tiling.itemRows * tiling.itemColumns();

    Work work = tiling.work(workload, real(keyTiles * (scoreSteps * kStep + keys)));
    addStagedSteps(work, gpu, tiling, plan.scoreStaging, real(keyTiles * scoreSteps),
                   {{tiling.tileRows(), instructionsForB, true}, {keys, instructionsForB, true}});
    addStagedSteps(work, gpu, tiling, plan.valueStaging,
                   real(keyTiles * keys / plan.valueStaging.kStep),
                   {{tiling.tileColumns(), instructionsForB, false}});
    double scoring = real(operationsIn(cast<AttentionOp>(workload.op).getScore()));
    double combining = combiningInstructions(gpu, tiling.groupRows, tiling.groupColumns);
    work.instructions += real(keyTiles) * (real(scores) * (softmaxInstructions + scoring) +
                                           real(tiling.itemRows) * combining);
    work.memoryStalls += real(2 * keyTiles);
    work.localBytes += stagedBytes(1, tiling.tileRows(), keys) +
                       2 * combiningBytes(tiling.tileRows(), tiling.groupColumns);
    work.heldRegisters += 2 * scores + 3 * tiling.itemRows;
    work.unrolled *= 2 * std::min(knobs.staging.unroll, kStep);
    return work;
  }

  void generate(WorkGroup &kernel, const Knobs &knobs) const override {
    Plan plan(kernel.op, knobs);
    if (kernel.isSecondLaunch)
      mergeParts(kernel, plan.tiling);
    else
      QueryTile(kernel, plan).emit();
  }
};

} // namespace

const GpuGenerator &fusedAttention() {
  static const FusedAttention algorithm;
  return algorithm;
}

} // namespace tenon::gpu
