// Reduction, softmax and normalisation. A row is the elements along the op's axis, and a team of
// work-items takes one. Where memory runs along the rows, the members of a team sit side by side;
// where it runs across them, the teams do.
//
//   for each pass:  reduce every `members`-th vector of the row;  combine across the team
//   store each element, or the total
#include "schedules/Description.h"
#include "schedules/emit/MapBuffers.h"
#include "schedules/emit/VectorMath.h"
#include "schedules/gpu/GpuAlgorithm.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace tenon::gpu {
namespace {

template <typename T>
struct RowKnobs {
  T members; ///< work-items that share a row
  T width;   ///< floats in a vector along the row
  T items;   ///< work-items in a group, at most

  void forEach(auto &&knob) {
    knob("members", members);
    knob("width", width);
    knob("items", items);
  }
};

/// Teams side by side that make a run of memory worth one transaction.
constexpr int64_t coalescedRows = 16;

/// Up to this length, a row's first element is near enough to its mean to measure the others from:
/// no element lies more than sqrt(length) standard deviations away.
constexpr int64_t longestShiftedByFirst = 1024;

// Instructions, counted roughly.
constexpr double loopInstructions = 4;     ///< for each vector of each pass
constexpr double softmaxInstructions = 30; ///< for each element; most are its two exponentials
constexpr double normalizeInstructions = 8;
constexpr double combineInstructions = 12; ///< for each halving of a team, with its barrier

/// A vector, an accumulator, and two statistics of the row.
constexpr int64_t liveVectors = 4;

Extent lengthOf(Operation *op) { return shapeOf(op->getOperand(0))[axisOf(op)]; }

/// How often the kernel reduces each row.
int64_t reductionsOf(Operation *op) { return isa<ReduceOp>(op) ? 1 : 2; }

/// The row of this work-item's team.
class Row {
public:
  Row(WorkGroup &kernel, const RowKnobs<int64_t> &knobs)
      : kernel_(kernel), input_(kernel.arguments[0]), axis_(axisOf(kernel.op)) {
    const Layout &layout = input_.layout();
    SmallVector<int64_t> others = memoryOrder(layout);
    llvm::erase(others, axis_);
    Shape counts(llvm::map_range(others, [&](int64_t d) { return input_.extent(d); }));
    rows_ = productOf(counts);

    bool isAlong = layout.innerDimension().value_or(axis_) == axis_;
    width_ = isAlong ? widthFor(length(), knobs.width) : 1;
    int64_t fewestTeams = isAlong ? 1 : std::min(coalescedRows, rows_.highest());
    int64_t members = std::min(knobs.members, knobs.items / fewestTeams);
    int64_t teams = std::min(knobs.items / members, rows_.highest());
    Point place = isAlong ? kernel.item({teams, members}) : kernel.item({members, teams});
    team_ = {place[isAlong], members, place[!isAlong], teams};

    // A team past the end repeats the last row, so as to reach the barriers, and stores nothing.
    number_ = kernel.task({ceilDiv(rows_, teams)})[0] * teams + team_.number;
    origin_.resize(layout.dimensions.size());
    for (auto [d, index] : llvm::zip(others, kernel.split(kernel.clamp(number_, rows_), counts)))
      origin_[d] = index;
  }

  Extent length() const { return input_.extent(axis_); }
  Expr first() const { return splat(input_.load(origin_)); }

  /// The combination of `term` of each element of the row, in every lane.
  Expr reduce(Combiner combiner, function_ref<Expr(Expr)> term) const {
    Expr identity = splat(
        identityOf(kernel_.builder, kernel_.location, combiner, kernel_.builder.getF32Type()));
    SumBlocking blocking =
        blockingFor(combiner, identity, ceilDiv(length() / width_, team_.members));
    Expr own = pass(blocking, {identity}, [&](const Point &point, Values accumulator) {
      return Values{vectorCombine(combiner, term(load(point)), accumulator[0])};
    })[0];
    Expr total = kernel_.lane(own, 0);
    for (int64_t lane = 1; lane < width_; ++lane)
      total = vectorCombine(combiner, total, kernel_.lane(own, lane));
    return splat(kernel_.combineAcross(team_, combiner, {total})[0]);
  }

  Expr mean(function_ref<Expr(Expr)> term) const { return reduce(Combiner::Sum, term) / length(); }

  void storeEach(function_ref<Expr(Expr)> value) const {
    kernel_.ifInside(number_, rows_, [&] {
      pass(SumBlocking::none(), {}, [&](const Point &point, const Values &) {
        kernel_.epilogue().store(value(load(point)), point, axis_, {axis_, width_, width_});
        return Values();
      });
    });
  }

  void storeTotal(Expr total) const {
    kernel_.ifInside(number_, rows_, [&] {
      kernel_.ifInside(team_.member, 1, [&] {
        kernel_.epilogue().store(kernel_.lane(total, 0), origin_, axis_, {axis_, 1, 1});
      });
    });
  }

private:
  Expr splat(Expr value) const { return kernel_.splat(value, width_); }
  Expr load(const Point &point) const { return splat(input_.load(point, {axis_, width_, width_})); }

  /// Visits this member's vectors of the row.
  Values pass(SumBlocking blocking, const Values &initial,
              function_ref<Values(const Point &, Values)> visit) const {
    return kernel_.stridedLoop(length() / width_, team_.member, team_.members, blocking, initial,
                               [&](const Index &vector, Values carried) {
                                 return visit(moved(origin_, axis_, vector * width_),
                                              std::move(carried));
                               });
  }

  WorkGroup &kernel_;
  const Buffer &input_;
  int64_t axis_, width_;
  Extent rows_;
  Team team_;
  Index number_;
  Point origin_;
};

Expr itself(Expr x) { return x; }

void emitSoftmax(const Row &row) {
  Expr largest = row.reduce(Combiner::Max, itself);
  // A row need not fit in local memory if its exponentials are computed twice.
  auto power = [&](Expr x) { return vectorExpOfNegative(x - largest); };
  Expr scale = 1 / row.reduce(Combiner::Sum, power);
  row.storeEach([&](Expr x) { return power(x) * scale; });
}

/// A value near the row's mean. Measured from it, a large and nearly constant row keeps its digits.
Expr shiftFor(const Row &row) {
  Expr first = row.first();
  if (row.length().highest() <= longestShiftedByFirst)
    return first;
  return first + row.mean([&](Expr x) { return x - first; });
}

void emitNormalize(const Row &row, NormalizeOp op) {
  std::function<Expr(Expr)> deviation = itself;
  if (op.getCentered()) {
    Expr shift = shiftFor(row);
    Expr rest = row.mean([&](Expr x) { return x - shift; });
    deviation = [=](Expr x) { return x - shift - rest; };
  }
  Expr variance = row.mean([&](Expr x) { return deviation(x) * deviation(x); });
  Expr scale = 1 / (variance + op.getEpsilon().convertToDouble()).apply<mlir::math::SqrtOp>();
  row.storeEach([&](Expr x) { return deviation(x) * scale; });
}

class RowReduction : public GpuAlgorithm<RowKnobs> {
  StringRef name() const override { return "gpu_lines"; }

  bool applies(Workload workload) const override {
    return isa<ReduceOp, SoftmaxOp, NormalizeOp>(workload.op) &&
           elementOf(workload.op->getOperand(0)).isF32();
  }

  Space space(Workload workload) const override {
    Extent length = lengthOf(workload.op);
    return {.members = powersFor(length, gpuOf(workload).mostItems),
            .width = widthsFor(length),
            .items = groupSizes(workload)};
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
    int64_t rows = typicalOf(productOf(others));
    int64_t members = std::min(knobs.members, knobs.items);
    int64_t teams = std::min(knobs.items / members, rows), width = widthFor(length, knobs.width);
    double passes = real(reductionsOf(op) + (isa<ReduceOp>(op) ? 0 : 1));
    double rounds = real(ceilDiv(length, members * width));
    double perRound = real(width) * instructionsPerElement(op) + passes * loopInstructions;
    return {.groups = ceilDiv(rows, teams),
            .items = teams * members,
            .instructions =
                rounds * perRound + passes * combineInstructions * std::log2(2 * members),
            .waits = passes * (1 + rounds / loadsInFlight),
            .globalBytes = real(teams) * passes * rounds * sectorBytes(gpu, members * width),
            .localBytes = reductionsOf(op) * combiningBytes(teams, members),
            .registers = liveVectors * width,
            .unrolled = width};
  }

  void generate(WorkGroup &kernel, const Knobs &knobs) const override {
    Row row(kernel, knobs);
    if (auto reduce = dyn_cast<ReduceOp>(kernel.op))
      row.storeTotal(row.reduce(reduce.getCombiner(), itself));
    else if (auto normalize = dyn_cast<NormalizeOp>(kernel.op))
      emitNormalize(row, normalize);
    else
      emitSoftmax(row);
  }
};

} // namespace

const GpuGenerator &rowReduction() {
  static const RowReduction algorithm;
  return algorithm;
}

} // namespace tenon::gpu
