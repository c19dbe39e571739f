// Reduction, softmax and normalisation. A team of work-items takes a line. Where memory runs along
// the axis, the members of a team sit side by side; where it runs across, the teams do.
//
//   for each pass:  fold every `members`-th vector of the line;  combine across the team
//   store each
#include "schedules/Description.h"
#include "schedules/emit/MapBuffers.h"
#include "schedules/emit/VectorMath.h"
#include "schedules/gpu/Algorithms.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace tenon::gpu {
namespace {

/// Teams side by side that make a run of memory worth one transaction.
constexpr int64_t coalescedLines = 16;

class Line {
public:
  Line(WorkGroup &kernel, const Schedule &schedule)
      : kernel_(kernel), input_(kernel.arguments[0]), axis_(axisOf(kernel.op)) {
    const Layout &layout = input_.layout();
    SmallVector<int64_t> others = memoryOrder(layout);
    llvm::erase(others, axis_);
    Shape counts(llvm::map_range(others, [&](int64_t d) { return input_.extent(d); }));
    lines_ = countOf(counts);

    bool isAlong = layout.innerDimension().value_or(axis_) == axis_;
    width_ = isAlong ? widthFor(length(), schedule["width"]) : 1;
    int64_t items = schedule["items"], room = isAlong ? 1 : std::min(coalescedLines, lines_);
    int64_t members = std::min(schedule["members"], items / room);
    int64_t teams = std::min(items / members, lines_);
    Point place = isAlong ? kernel.item({teams, members}) : kernel.item({members, teams});
    team_ = {place[isAlong], members, place[!isAlong], teams};

    // A team past the end repeats the last line, so as to reach the barriers, and stores nothing.
    number_ = kernel.task(ceilDiv(lines_, teams))[0] * teams + team_.number;
    origin_.resize(layout.dimensions.size());
    for (auto [d, index] : llvm::zip(others, kernel.split(kernel.clamp(number_, lines_), counts)))
      origin_[d] = index;
  }

  Extent length() const { return input_.extent(axis_); }
  Expr first() const { return splat(input_.load(origin_)); }

  /// The combination of `term` over the whole line, in every lane.
  Expr fold(Combiner combiner, function_ref<Expr(Expr)> term) const {
    Expr identity = splat(
        identityOf(kernel_.builder, kernel_.location, combiner, kernel_.builder.getF32Type()));
    Expr own = pass({identity}, [&](const Point &point, Values carried) {
      return Values{vectorCombine(combiner, term(load(point)), carried[0])};
    })[0];
    Expr total = kernel_.lane(own, 0);
    for (int64_t lane = 1; lane < width_; ++lane)
      total = vectorCombine(combiner, total, kernel_.lane(own, lane));
    return splat(kernel_.combineAcross(team_, combiner, {total})[0]);
  }

  void storeEach(function_ref<Expr(Expr)> value) const {
    kernel_.ifInside(number_, lines_, [&] {
      pass({}, [&](const Point &point, const Values &) {
        kernel_.epilogue().store(value(load(point)), point, axis_, {axis_, width_, width_});
        return Values();
      });
    });
  }

  void storeTotal(Expr total) const {
    kernel_.ifInside(number_, lines_, [&] {
      kernel_.ifInside(team_.member, 1, [&] {
        kernel_.epilogue().store(kernel_.lane(total, 0), origin_, axis_, {axis_, 1, 1});
      });
    });
  }

private:
  Expr splat(Expr value) const { return kernel_.splat(value, width_); }
  Expr load(const Point &point) const { return splat(input_.load(point, {axis_, width_, width_})); }

  Values pass(const Values &initial, function_ref<Values(const Point &, Values)> visit) const {
    return kernel_.stridedLoop(length() / width_, team_.member, team_.members, initial,
                               [&](const Index &vector, Values carried) {
                                 return visit(moved(origin_, axis_, vector * width_),
                                              std::move(carried));
                               });
  }

  WorkGroup &kernel_;
  const Buffer &input_;
  int64_t axis_, lines_, width_;
  Team team_;
  Index number_;
  Point origin_;
};

Expr itself(Expr x) { return x; }

void emitSoftmax(const Line &line) {
  Expr largest = line.fold(Combiner::Max, itself);
  // A line need not fit in local memory if its powers are computed twice.
  auto power = [&](Expr x) { return vectorExpOfNegative(x - largest); };
  Expr scale = 1 / line.fold(Combiner::Sum, power);
  line.storeEach([&](Expr x) { return power(x) * scale; });
}

void emitNormalize(const Line &line, NormalizeOp op) {
  std::function<Expr(Expr)> deviation = itself;
  if (op.getCentered()) {
    // Measured from the first element, a large and nearly constant line keeps its digits.
    Expr first = line.first();
    Expr mean = line.fold(Combiner::Sum, [&](Expr x) { return x - first; }) / line.length();
    deviation = [=](Expr x) { return x - first - mean; };
  }
  Expr squares = line.fold(Combiner::Sum, [&](Expr x) { return deviation(x) * deviation(x); });
  Expr variance = squares / line.length() + op.getEpsilon().convertToDouble();
  Expr scale = 1 / variance.apply<mlir::math::SqrtOp>();
  line.storeEach([&](Expr x) { return deviation(x) * scale; });
}

class LineReduction : public GpuAlgorithm {
  StringRef name() const override { return "gpu_lines"; }

  bool applies(Workload workload) const override {
    return isa<ReduceOp, SoftmaxOp, NormalizeOp>(workload.op) &&
           elementOf(workload.op->getOperand(0)).isF32();
  }

  static Extent lengthOf(Operation *op) { return shapeOf(op->getOperand(0))[axisOf(op)]; }

  std::vector<Knob> knobs(Workload workload) const override {
    Extent length = lengthOf(workload.op);
    return {{"members", powersFor(length, 256)},
            {"width", widthsFor(length)},
            {"items", {32, 64, 128, 256}}};
  }

  Work work(Operation *op, const Schedule &schedule) const override {
    Extent length = lengthOf(op);
    int64_t lines = countOf(shapeOf(op->getOperand(0))) / length, items = schedule["items"];
    int64_t members = std::min(schedule["members"], items),
            teams = std::min(items / members, lines);
    int64_t width = widthFor(length, schedule["width"]), passes = isa<ReduceOp>(op) ? 1 : 3;
    auto rounds = static_cast<double>(ceilDiv(length, members * width));
    double perElement =
        isa<ReduceOp>(op) ? 1 : epilogueOperations(op) + (isa<SoftmaxOp>(op) ? 30 : 8);
    return {
        .groups = ceilDiv(lines, teams),
        .items = teams * members,
        .operations =
            rounds * (static_cast<double>(width) * perElement + static_cast<double>(4 * passes)) +
            static_cast<double>(passes) * 12 * std::log2(2 * members),
        .waits = static_cast<double>(passes) * (1 + rounds / 4),
        .globalBytes = static_cast<double>(teams * passes) * rounds * sectorBytes(members * width),
        .localBytes = 2 * combiningBytes(teams, members),
        .registers = 4 * width,
        .unrolled = width};
  }

  void generate(WorkGroup &kernel, const Schedule &schedule) const override {
    Line line(kernel, schedule);
    if (auto reduce = dyn_cast<ReduceOp>(kernel.op))
      line.storeTotal(line.fold(reduce.getCombiner(), itself));
    else if (auto normalize = dyn_cast<NormalizeOp>(kernel.op))
      emitNormalize(line, normalize);
    else
      emitSoftmax(line);
  }
};

} // namespace

const GpuAlgorithm &lineReduction() {
  static const LineReduction algorithm;
  return algorithm;
}

} // namespace tenon::gpu
