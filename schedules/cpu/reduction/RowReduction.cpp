// Reduction, softmax and normalisation, which all make a few passes along lines of one axis.
// Where memory runs along the axis, the vectors of a step are parts of one line. Where it runs
// across, each lane has a line of its own, and nothing is ever combined across lanes.
//
//   for line, or bundle of lines, of this tile:  fold;  fold;  store each
#include "schedules/Description.h"
#include "schedules/cpu/Algorithms.h"
#include "schedules/emit/VectorMath.h"
#include "schedules/model/Costs.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace tenon {
namespace {

/// One vector of a pass. `stream` says which of a step's vectors it is.
struct Visit {
  Expr x;
  int64_t stream;
  Point point;
  Lanes lanes;
  Point slot; ///< in a scratch of [steps, streams * lanes]
};

class Bundle {
public:
  /// With `across` as the axis, this is the one line at `origin`; otherwise, `count` lines from it.
  Bundle(Kernel &kernel, Point origin, int64_t across, Extent count, int64_t streams)
      : kernel_(kernel), input_(kernel.arguments[0]), origin_(std::move(origin)),
        axis_(axisOf(kernel.op)), across_(across), lanes_(kernel.target.lanes),
        count_(across == axis_ ? input_.extent(axis_) : count),
        streams_(std::min(streams, ceilDiv(count_, lanes_))) {}

  /// Each stream's first element, in every lane that is on its line.
  Values firsts() const {
    Values firsts;
    for (int64_t stream = 0; stream < streams_; ++stream)
      firsts.push_back(isAlong() ? kernel_.splat(input_.load(origin_), lanes_)
                                 : visit(0, stream, count_).x);
    return firsts;
  }

  /// For each stream, the result for its lines, in every lane that is on them.
  Values fold(Combiner combiner, function_ref<Expr(const Visit &)> term) const {
    Expr identity = identityOf(kernel_.builder, kernel_.location, combiner,
                               kernel_.vectorOf(input_.element(), lanes_));
    Values sums = pass(Values(streams_, identity), [&](const Visit &visit, Expr sum) {
      Expr value = term(visit);
      if (isAlong())
        value = kernel_.keepFirst(value, visit.lanes.count, identity);
      return vectorCombine(combiner, value, sum);
    });
    if (!isAlong())
      return sums;
    Expr total = sums[0];
    for (Expr sum : llvm::drop_begin(sums))
      total = vectorCombine(combiner, total, sum);
    total = kernel_.acrossLanes(combiner, total);
    return Values(streams_, total);
  }

  void storeEach(function_ref<Expr(const Visit &)> value) const {
    Epilogue epilogue = kernel_.epilogue();
    pass(Values(streams_, kernel_.floats(0)), [&](const Visit &visit, Expr unused) {
      epilogue.store(value(visit), visit.point, axis_, visit.lanes);
      return unused;
    });
  }

  /// Stores one result for each line.
  void storeTotals(const Values &totals) const {
    if (isAlong())
      return kernel_.epilogue().store(kernel_.lane(totals[0], 0), origin_, axis_, {axis_, 1, 1});
    for (int64_t stream = 0; stream < streams_; ++stream)
      kernel_.epilogue().store(totals[stream], moved(origin_, across_, stream * lanes_), axis_,
                               lanesOf(stream, count_));
  }

  Extent length() const { return input_.extent(axis_); }

private:
  bool isAlong() const { return across_ == axis_; }

  Lanes lanesOf(int64_t stream, Extent count) const {
    return {across_, std::min(lanes_, count - stream * lanes_), lanes_};
  }

  Visit visit(const Index &step, int64_t stream, Extent count) const {
    Point point = moved(origin_, axis_, step * (isAlong() ? streams_ * lanes_ : 1));
    point = moved(point, across_, stream * lanes_);
    Lanes lanes = lanesOf(stream, count);
    return {kernel_.splat(input_.load(point, lanes), lanes_),
            stream,
            point,
            lanes,
            {step, stream * lanes_}};
  }

  Values pass(Values carried, function_ref<Expr(const Visit &, Expr)> next) const {
    auto run = [&](const Index &step, Extent count, Values values) {
      for (int64_t stream = 0; stream * lanes_ < count; ++stream)
        values[stream] = next(visit(step, stream, count), values[stream]);
      return values;
    };
    Extent width = isAlong() ? streams_ * lanes_ : count_;
    int64_t steps = isAlong() ? length() / width : length();
    carried = kernel_.loop(steps, carried, [&](const Index &step, Values values) {
      return run(step, width, std::move(values));
    });
    return isAlong() ? run(steps, length() % width, std::move(carried)) : carried;
  }

  Kernel &kernel_;
  const Buffer &input_;
  Point origin_;
  int64_t axis_, across_, lanes_;
  Extent count_;
  int64_t streams_;
};

Expr itself(const Visit &visit) { return visit.x; }

Values each(const Values &values, function_ref<Expr(Expr)> function) {
  return Values(llvm::map_range(values, function));
}

void emitSoftmax(const Bundle &bundle, const Buffer &powers, int64_t lanes) {
  Lanes whole{1, lanes, lanes};
  Values largest = bundle.fold(Combiner::Max, itself);
  Values sums = bundle.fold(Combiner::Sum, [&](const Visit &visit) {
    Expr power = vectorExpOfNegative(visit.x - largest[visit.stream]);
    powers.store(power, visit.slot, whole);
    return power;
  });
  Values scales = each(sums, [](Expr sum) { return 1 / sum; });
  bundle.storeEach(
      [&](const Visit &visit) { return powers.load(visit.slot, whole) * scales[visit.stream]; });
}

void emitNormalize(const Bundle &bundle, NormalizeOp op) {
  auto mean = [&](Expr sum) { return sum / bundle.length(); };
  std::function<Expr(const Visit &)> deviation = itself;
  if (op.getCentered()) {
    // Measured from the first element, a large and nearly constant line keeps its digits.
    Values firsts = bundle.firsts();
    auto shifted = [=](const Visit &visit) { return visit.x - firsts[visit.stream]; };
    Values means = each(bundle.fold(Combiner::Sum, shifted), mean);
    deviation = [=](const Visit &visit) { return shifted(visit) - means[visit.stream]; };
  }
  Values squares = bundle.fold(Combiner::Sum, [&](const Visit &visit) {
    Expr x = deviation(visit);
    return x * x;
  });
  Values scales = each(squares, [&](Expr sum) {
    return 1 / (mean(sum) + op.getEpsilon().convertToDouble()).apply<mlir::math::SqrtOp>();
  });
  bundle.storeEach([&](const Visit &visit) { return deviation(visit) * scales[visit.stream]; });
}

class LineReduction : public CpuAlgorithm {
  StringRef name() const override { return "lines"; }

  bool applies(Workload workload) const override {
    Operation *op = workload.op;
    return isa<ReduceOp>(op) ||
           (isa<SoftmaxOp, NormalizeOp>(op) && elementOf(op->getOperand(0)).isF32());
  }

  std::vector<Knob> knobs(Workload) const override {
    return {{"vectors", {1, 2, 4, 8}}, {"tiles", countsUpTo(1024)}};
  }

  static double cyclesOf(Workload workload) {
    Operation *op = workload.op;
    return static_cast<double>(
               ceilDiv(countOf(shapeOf(op->getOperand(0))), workload.target.lanes)) *
           (isa<ReduceOp>(op) ? 1.5 : epilogueCycles(workload) + (isa<SoftmaxOp>(op) ? 8 : 3));
  }

  Schedule defaultSchedule(Workload workload) const override {
    return {"lines",
            {{"vectors", 4},
             {"tiles", std::min<int64_t>(tasksFor(workload.target, cyclesOf(workload)), 1024)}}};
  }

  Estimate estimate(Workload workload, const Schedule &schedule) const override {
    return {.time =
                elapsedTime(workload.target, {.compute = cyclesOf(workload)}, schedule["tiles"]),
            .tasks = schedule["tiles"],
            .registers = schedule["vectors"] + 2,
            .unrolled = schedule["vectors"],
            .innerBytes = shapeOf(workload.op->getOperand(0))[axisOf(workload.op)] * 4};
  }

  LayoutPreferences preferences(Workload workload, const Schedule &) const override {
    constexpr int64_t worthMoving = 4096;
    ArrayRef<Extent> shape = shapeOf(workload.op->getOperand(0));
    int64_t lanes = workload.target.lanes, inner = axisOf(workload.op);
    if (countOf(shape) < worthMoving)
      return {};
    for (int64_t d = std::ssize(shape) - 1; d >= 0 && shape[inner] < lanes; --d)
      inner = shape[d] > shape[inner] ? d : inner;
    return {.input = Layout::blocked(shape, inner, 0, 0), .orVectorsOf = lanes};
  }

  void generate(Kernel &kernel, const Schedule &schedule) const override {
    const Layout &layout = kernel.arguments[0].layout();
    int64_t axis = axisOf(kernel.op), across = layout.innerDimension().value_or(axis);
    int64_t lanes = kernel.target.lanes, streams = schedule["vectors"];
    Shape counts = layout.shape();
    Extent length = std::exchange(counts[axis], 1);
    if (across != axis)
      streams = std::min(streams, ceilDiv(layout.runAlong(across), lanes));
    Chunks bundles = Chunks::fixed(counts[across], streams * lanes);
    counts[across] = bundles.count();

    std::optional<Buffer> powers;
    if (isa<SoftmaxOp>(kernel.op))
      powers = kernel.scratch(
          {across == axis ? ceilDiv(length, streams * lanes) : length, streams * lanes});
    int64_t tiles = std::min(schedule["tiles"], countOf(counts));
    kernel.loop(
        kernel.share(kernel.task(tiles)[0], tiles, countOf(counts)), [&](const Index &number) {
          Point origin = kernel.split(number, counts);
          kernel.loop(bundles, {origin[across], origin[across] + 1}, [&](const Chunk &lines) {
            Point first = origin;
            first[across] = lines.start;
            Bundle bundle(kernel, first, across, lines.size, streams);
            if (auto reduce = dyn_cast<ReduceOp>(kernel.op))
              bundle.storeTotals(bundle.fold(reduce.getCombiner(), itself));
            else if (auto normalize = dyn_cast<NormalizeOp>(kernel.op))
              emitNormalize(bundle, normalize);
            else
              emitSoftmax(bundle, *powers, lanes);
          });
        });
  }
};

} // namespace

const CpuAlgorithm &lineReduction() {
  static const LineReduction algorithm;
  return algorithm;
}

} // namespace tenon
