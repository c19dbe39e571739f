// Reduction, softmax and normalisation. A team of work-items takes a row:
//
//   for each pass:  reduce every `members`-th vector of the row;  combine across the team
//   store each element, or the total
//
// A long row is split among work-groups. The first launch then keeps some statistics of each part,
// and the second makes the row's from those, and stores.
#include "schedules/Description.h"
#include "schedules/gpu/Softmax.h"
#include "schedules/gpu/reduction/Row.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace tenon::gpu {
namespace {

/// Up to this length, a row's first element is near enough to its mean to measure the others from:
/// no element lies more than sqrt(length) standard deviations away.
constexpr int64_t longestShiftedByFirst = 1024;

constexpr int64_t mostSplits = 256, shortestPart = 32;

// Instructions, counted roughly.
constexpr double loopInstructions = 4;     ///< for each vector of each pass
constexpr double softmaxInstructions = 30; ///< for each element; most are its two exponentials
constexpr double normalizeInstructions = 8;

/// A vector, an accumulator, and two statistics of the row.
constexpr int64_t liveVectors = 4;

Extent lengthOf(Operation *op) { return shapeOf(op->getOperand(0))[axisOf(op)]; }

/// How often one launch reduces each row, at most.
int64_t reductionsOf(Operation *op, int64_t splits) {
  if (isa<ReduceOp>(op))
    return 1;
  bool isLong = splits > 1 || lengthOf(op).highest() > longestShiftedByFirst;
  return isa<NormalizeOp>(op) && isLong ? 3 : 2;
}

Expr itself(Expr x) { return x; }
Expr firstOf(const Values &statistics) { return statistics[0]; }

void emitReduce(WorkGroup &kernel, const RowKnobs<int64_t> &knobs, Combiner combiner) {
  Row row(kernel, knobs, 1);
  if (kernel.isSecondLaunch)
    row.storeTotal(row.reduceParts(combiner, firstOf));
  else if (row.isSplit())
    row.storePartials({row.reduce(combiner, itself)});
  else
    row.storeTotal(row.reduce(combiner, itself));
}

/// Each part of a split row passes on its largest element, and the sum of its exponentials.
void emitSoftmax(WorkGroup &kernel, const RowKnobs<int64_t> &knobs) {
  Row row(kernel, knobs, 2);
  bool mergesParts = kernel.isSecondLaunch;
  Expr largest =
      mergesParts ? row.reduceParts(Combiner::Max, firstOf) : row.reduce(Combiner::Max, itself);
  // A row need not fit in local memory if its exponentials are computed twice.
  auto exponential = [&](Expr x) { return shiftedExp(x, largest); };
  auto sumOfPart = [&](const Values &part) { return part[1] * exponential(part[0]); };
  Expr sum = mergesParts ? row.reduceParts(Combiner::Sum, sumOfPart)
                         : row.reduce(Combiner::Sum, exponential);
  if (row.isSplit() && !mergesParts)
    return row.storePartials({largest, sum});
  Expr scale = 1 / sum;
  row.storeEach([&](Expr x) { return exponential(x) * scale; });
}

/// The mean is `shift + rest`, where `shift` is a first guess at it. Subtracting the two in turn
/// avoids cancellation in a large and nearly constant row. Both are 0 for an RMS normalisation.
struct Moments {
  static Moments of(const Values &kept) { return {kept[0], kept[1], kept[2]}; }
  Expr deviation(Expr x) const { return x - shift - rest; }

  Expr shift, rest, variance;
};

Moments momentsOfPart(const Row &row, bool isCentered) {
  Expr first = row.first(), zero = first.like(0);
  Moments moments{zero, zero, zero};
  if (isCentered) {
    bool isShort = row.length().highest() <= longestShiftedByFirst;
    moments.shift = isShort ? first : first + row.mean([&](Expr x) { return x - first; });
    moments.rest = row.mean([&](Expr x) { return x - moments.shift; });
  }
  moments.variance = row.mean([&](Expr x) { return moments.deviation(x) * moments.deviation(x); });
  return moments;
}

/// Each part passes on its moments and then its count. The row's variance is the mean of the parts'
/// variances, plus the variance of their means.
Moments momentsFromParts(const Row &row) {
  auto meanOf = [&](function_ref<Expr(const Moments &)> term) {
    auto weighted = [&](const Values &part) { return term(Moments::of(part)) * part.back(); };
    return row.reduceParts(Combiner::Sum, weighted) / row.length();
  };
  Expr first = Moments::of(row.loadPartials(0)).shift;
  Expr shift = first + meanOf([&](const Moments &part) { return part.shift - first; });
  Expr rest = meanOf([&](const Moments &part) { return part.shift - shift + part.rest; });
  Expr variance = meanOf([&](const Moments &part) {
    Expr distance = part.shift - shift + part.rest - rest;
    return part.variance + distance * distance;
  });
  return {shift, rest, variance};
}

void emitNormalize(WorkGroup &kernel, const RowKnobs<int64_t> &knobs, NormalizeOp op) {
  Row row(kernel, knobs, 4);
  Moments moments =
      kernel.isSecondLaunch ? momentsFromParts(row) : momentsOfPart(row, op.getCentered());
  if (row.isSplit() && !kernel.isSecondLaunch)
    return row.storePartials({moments.shift, moments.rest, moments.variance, row.count()});
  Expr scale =
      1 / (moments.variance + op.getEpsilon().convertToDouble()).apply<mlir::math::SqrtOp>();
  row.storeEach([&](Expr x) { return moments.deviation(x) * scale; });
}

class RowReduction : public GpuAlgorithm<RowKnobs> {
  StringRef name() const override { return "gpu_lines"; }

  bool applies(Workload workload) const override {
    return isa<ReduceOp, SoftmaxOp, NormalizeOp>(workload.op) &&
           elementOf(workload.op->getOperand(0)).isF32();
  }

  Space space(Workload workload) const override {
    Extent length = lengthOf(workload.op);
    return {.members = powersOfTwoFor(length, gpuOf(workload).mostItems),
            .width = {1, 2, 4},
            .items = groupSizes(workload),
            .splits = powersOfTwoFor(ceilDiv(length, shortestPart), mostSplits)};
  }

  void fillOptional(Workload, Knobs &knobs) const override { defaultToOne(knobs.splits); }

  /// The layout is not known yet, and vectors may run across the rows if not along them.
  Space defaultSpace(Workload workload) const override {
    Space space = this->space(workload);
    restrictTo(space.width, widestVector);
    return space;
  }

  static double instructionsPerElement(Operation *op) {
    if (isa<ReduceOp>(op))
      return 1;
    return epilogueInstructions(op) +
           (isa<SoftmaxOp>(op) ? softmaxInstructions : normalizeInstructions);
  }

  Work work(Workload workload, const Knobs &knobs) const override {
    Operation *op = workload.op;
    const GpuModel &gpu = gpuOf(workload);
    Extent length = lengthOf(op);
    Shape others(shapeOf(op->getOperand(0)));
    others[axisOf(op)] = 1;
    Extent rows = productOf(others);
    int64_t members = std::min(knobs.members, knobs.items), width = widthFor(length, knobs.width);
    int64_t teams = std::min(knobs.items / members, typicalOf(rows));
    int64_t reductions = reductionsOf(op, knobs.splits);
    double passes = real(reductions + (isa<ReduceOp>(op) ? 0 : 1));
    double rounds = real(ceilDiv(length.typical(), members * width * knobs.splits));
    double perRound = real(width) * instructionsPerElement(op) + passes * loopInstructions;
    int64_t mostTeams = std::min(knobs.items / members, rows.highest());
    return {.groups = ceilDiv(typicalOf(rows), teams) * knobs.splits,
            .items = teams * members,
            .instructions = rounds * perRound + passes * combiningInstructions(gpu, teams, members),
            .memoryStalls = passes * (1 + rounds / loadsInFlight),
            .globalBytes = real(teams) * passes * rounds * sectorBytes(gpu, members * width),
            .localBytes = reductions * combiningBytes(mostTeams * knobs.width, members),
            .registers = liveVectors * width,
            .partialBytes = knobs.splits > 1 ? typicalOf(rows) * knobs.splits * floatBytes : 0,
            .unrolled = width};
  }

  void generate(WorkGroup &kernel, const Knobs &knobs) const override {
    if (auto reduce = dyn_cast<ReduceOp>(kernel.op))
      emitReduce(kernel, knobs, reduce.getCombiner());
    else if (auto normalize = dyn_cast<NormalizeOp>(kernel.op))
      emitNormalize(kernel, knobs, normalize);
    else
      emitSoftmax(kernel, knobs);
  }
};

} // namespace

const GpuGenerator &rowReduction() {
  static const RowReduction algorithm;
  return algorithm;
}

} // namespace tenon::gpu
