// Row reductions: reduce, range, softmax and normalize, which make a few passes along one axis.
//
//   for each group of rows of this task:
//     for each statistic (maximum, mean, ...):  for each step along the rows:  accumulate
//     for each step along the rows:  compute, epilogue, store
#include "ir/Quantization.h"
#include "schedules/Description.h"
#include "schedules/cpu/Algorithms.h"
#include "schedules/cpu/Tasks.h"
#include "schedules/cpu/reduction/RowGroup.h"
#include "schedules/emit/VectorMath.h"
#include "schedules/model/Costs.h"
#include "schedules/model/PlannedSizes.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace tenon {
namespace {

template <typename T>
struct RowReductionKnobs {
  T vectors; ///< in a step, each with an accumulator of its own
  T tasks;

  void forEach(auto &&knob) {
    knob("vectors", vectors);
    knob("tiles", tasks);
  }
};

Expr itself(const RowVector &vector) { return vector.x; }

Values mapped(const Values &values, function_ref<Expr(Expr)> function) {
  return Values(llvm::map_range(values, function));
}

/// `powers` is scratch with a slot for each vector of each step.
void emitSoftmax(const RowGroup &rows, const Buffer &powers, int64_t lanes) {
  Lanes whole{0, lanes, lanes};
  Values largest = rows.reduce(Combiner::Max, itself);
  Values sums = rows.reduce(Combiner::Sum, [&](const RowVector &vector) {
    Expr power = vectorExpOfNegative(vector.x - largest[vector.number]);
    powers.store(power, {vector.slot}, whole);
    return power;
  });
  Values scales = mapped(sums, [](Expr sum) { return 1 / sum; });
  rows.storeElements([&](const RowVector &vector) {
    return powers.load({vector.slot}, whole) * scales[vector.number];
  });
}

/// The mean of rows as the sum of two parts, which between them keep all its digits even where it
/// is far larger than the elements' distances from it.
struct Mean {
  Values coarse, fine;

  Expr deviationOf(const RowVector &vector) const {
    return vector.x - coarse[vector.number] - fine[vector.number];
  }
};

/// Takes each row's first element as the coarse part. That is exact for a constant row.
Mean meanFromFirst(const RowGroup &rows) {
  Values firsts = rows.firsts();
  Values sums = rows.reduce(
      Combiner::Sum, [&](const RowVector &vector) { return vector.x - firsts[vector.number]; });
  return {firsts, mapped(sums, [&](Expr sum) { return sum / rows.length(); })};
}

/// Stores the deviations over their root mean square.
void storeNormalized(const RowGroup &rows, NormalizeOp op, const Values &sumsOfSquares,
                     function_ref<Expr(const RowVector &)> deviation) {
  Values scales = mapped(sumsOfSquares, [&](Expr sum) {
    Expr variance = sum / rows.length();
    return 1 / (variance + op.getEpsilon().convertToDouble()).apply<mlir::math::SqrtOp>();
  });
  rows.storeElements(
      [&](const RowVector &vector) { return deviation(vector) * scales[vector.number]; });
}

void emitScaled(const RowGroup &rows, NormalizeOp op,
                function_ref<Expr(const RowVector &)> deviation) {
  Values sumsOfSquares = rows.reduce(Combiner::Sum, [&](const RowVector &vector) {
    Expr x = deviation(vector);
    return x * x;
  });
  storeNormalized(rows, op, sumsOfSquares, deviation);
}

/// The corrected two-pass algorithm: the pass that sums the squares also sums the deviations from
/// the `rough` mean, which measures what that is off by.
void emitCorrected(const RowGroup &rows, NormalizeOp op, const Mean &rough) {
  Mean mean;
  for (auto [coarse, fine] : llvm::zip(rough.coarse, rough.fine))
    mean.coarse.push_back(coarse + fine);
  SmallVector<Values, 2> sums = rows.reduce(Combiner::Sum, 2, [&](const RowVector &vector) {
    Expr deviation = vector.x - mean.coarse[vector.number];
    return Values{deviation, deviation * deviation};
  });
  Values sumsOfSquares;
  for (auto [sum, squares] : llvm::zip(sums[0], sums[1])) {
    mean.fine.push_back(sum / rows.length());
    sumsOfSquares.push_back(
        vectorCombine(Combiner::Max, squares - sum * mean.fine.back(), sum.like(0)));
  }
  storeNormalized(rows, op, sumsOfSquares,
                  [&](const RowVector &vector) { return mean.deviationOf(vector); });
}

void emitNormalize(const RowGroup &rows, NormalizeOp op) {
  // A row's first element lies at most sqrt(length) standard deviations from its mean, and the
  // rounding of distances from it grows in proportion. Past this length that needs correcting.
  constexpr int64_t longestUncorrected = 1024;
  if (!op.getCentered())
    return emitScaled(rows, op, itself);
  Mean mean = meanFromFirst(rows);
  if (rows.length().highest() > longestUncorrected)
    return emitCorrected(rows, op, mean);
  emitScaled(rows, op, [&](const RowVector &vector) { return mean.deviationOf(vector); });
}

double cyclesOf(Workload workload) {
  // For each vector, over all the passes but for the store.
  constexpr double reduceCycles = 1.5, normalizeCycles = 3, softmaxCycles = 8;
  Operation *op = workload.op;
  double vectors = real(ceilDiv(productOf(shapeOf(op->getOperand(0))), workload.target.lanes));
  if (isa<ReduceOp, RangeOp>(op))
    return vectors * reduceCycles;
  return vectors *
         (epilogueCycles(workload) + (isa<SoftmaxOp>(op) ? softmaxCycles : normalizeCycles));
}

/// The fewest neighbouring elements that are worth reducing where they lie: a vector, or two if a
/// row is that short and ends in a maximum across lanes, which takes longer than transposing it.
int64_t shortestRunOf(Workload workload) {
  int64_t lanes = workload.target.lanes;
  auto reduce = dyn_cast<ReduceOp>(workload.op);
  bool compares =
      reduce && (reduce.getCombiner() == Combiner::Max || reduce.getCombiner() == Combiner::Min);
  return compares && plannedSize(shapeOf(reduce.getInput())[reduce.getAxis()]) < 2 * lanes
             ? 2 * lanes
             : lanes;
}

/// Gives `body` piece `number` of some `rows` that are cut into pieces of `vectors`. The last piece
/// of open rows comes one masked vector at a time.
void forEachGroup(const Kernel &kernel, Extent rows, int64_t vectors, const Index &number,
                  function_ref<void(const Index &start, const Index &size)> body) {
  int64_t lanes = kernel.target.lanes, size = vectors * lanes;
  if (rows.isFixed())
    return inPiece(kernel, rows, size, number, body);
  kernel.ifInside(
      number, rows / size, [&] { body(number * size, size); },
      [&] {
        kernel.loop({number * vectors, ceilDiv(rows, lanes)},
                    [&](const Index &vector) { inPiece(kernel, rows, lanes, vector, body); });
      });
}

class RowReduction : public TypedAlgorithm<RowReductionKnobs, Kernel> {
  StringRef name() const override { return "lines"; }

  bool applies(Workload workload) const override {
    return isa<ReduceOp, RangeOp, SoftmaxOp, NormalizeOp>(workload.op);
  }

  Space space(Workload) const override { return {.vectors = {1, 2, 4, 8}, .tasks = taskCounts()}; }

  Knobs defaultKnobs(Workload workload) const override {
    constexpr int64_t enoughToHideLatency = 4;
    return {.vectors = enoughToHideLatency,
            .tasks = defaultTasks(workload.target, cyclesOf(workload))};
  }

  Estimate estimate(Workload workload, const Knobs &knobs) const override {
    constexpr int64_t temporaries = 2;
    Value input = workload.op->getOperand(0);
    return {.time = elapsedTime(workload.target, {.compute = cyclesOf(workload)}, knobs.tasks),
            .tasks = knobs.tasks,
            .registers = knobs.vectors + temporaries,
            .unrolled = knobs.vectors,
            .innerBytes =
                shapeOf(input)[axisOf(workload.op)].typical() * bytesOf(elementOf(input))};
  }

  /// Any layout with long enough runs will do. Failing that, the input is copied into one with the
  /// axis innermost, or a longer dimension if the rows are short.
  LayoutPreferences preferences(Workload workload, const Knobs &) const override {
    constexpr int64_t fewestWorthCopying = 4096;
    ArrayRef<Extent> shape = shapeOf(workload.op->getOperand(0));
    if (productOf(shape).highest() < fewestWorthCopying)
      return {};
    int64_t shortest = shortestRunOf(workload), inner = axisOf(workload.op);
    for (int64_t d = std::ssize(shape) - 1; d >= 0 && plannedSize(shape[inner]) < shortest; --d)
      if (plannedSize(shape[d]) > plannedSize(shape[inner]))
        inner = d;
    return {.input = Layout::blocked(shape, inner, 0, 0), .orVectorsOf = shortest};
  }

  void generate(Kernel &kernel, const Knobs &knobs) const override {
    const Buffer &input = kernel.arguments[0];
    int64_t axis = axisOf(kernel.op),
            laneDimension = input.layout().innerDimension().value_or(axis);
    int64_t lanes = kernel.target.lanes, vectors = knobs.vectors;
    if (laneDimension != axis)
      vectors = std::min(vectors, ceilDiv(input.layout().runAlong(laneDimension), lanes).highest());

    Shape counts = input.layout().shape();
    Extent length = std::exchange(counts[axis], 1);
    Extent across = counts[laneDimension];
    counts[laneDimension] = ceilDiv(across, vectors * lanes);

    std::optional<Buffer> powers;
    if (isa<SoftmaxOp>(kernel.op)) {
      Extent steps = laneDimension == axis ? ceilDiv(length, vectors * lanes) : length;
      powers = kernel.scratch(Layout::plain({steps * vectors * lanes}), input.element());
    }

    auto emitGroup = [&](Point origin, const Index &start, const Index &size) {
      origin[laneDimension] = start;
      RowGroup rows(kernel, origin, laneDimension, size, vectors);
      if (auto reduce = dyn_cast<ReduceOp>(kernel.op))
        rows.storeRows(rows.reduce(reduce.getCombiner(), itself));
      else if (isa<RangeOp>(kernel.op))
        rows.storeRanges();
      else if (auto normalize = dyn_cast<NormalizeOp>(kernel.op))
        emitNormalize(rows, normalize);
      else
        emitSoftmax(rows, unwrap(powers), lanes);
    };
    forEachInTask(kernel, knobs.tasks, counts, [&](const Point &place) {
      forEachGroup(kernel, across, vectors, place[laneDimension],
                   [&](const Index &start, const Index &size) { emitGroup(place, start, size); });
    });
  }
};

} // namespace

const CpuAlgorithm &rowReduction() {
  static const RowReduction algorithm;
  return algorithm;
}

} // namespace tenon
