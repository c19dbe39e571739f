// Programs, in vectors. Either each lane runs the body for a point of the grid, which needs loops
// and branches that all lanes take alike:
//
//   for each `vectors` vectors of points, of this task:  body
//
// A body that is one loop, as a scan is, may trade places with that, so as to go through memory in
// its order. What the loop carries then waits in scratch:
//
//   for each `strip` points, of this task:  for each iteration:  for each `vectors` vectors:  ...
//
// Or the points run one at a time, and the lanes are iterations of the body's parallel loops:
//
//   for each point of this task:  body, with  for each `vectors` vectors of iterations:  ...
#include "schedules/Description.h"
#include "schedules/cpu/Algorithms.h"
#include "schedules/cpu/Tasks.h"
#include "schedules/emit/LaneAnalysis.h"
#include "schedules/emit/ScalarBody.h"
#include "schedules/emit/Sweep.h"
#include "schedules/model/Costs.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace tenon {
namespace {

using mlir::scf::ForOp;

template <typename T>
struct ProgramKnobs {
  T axis;    ///< the dimension of the grid that lanes run along, or its rank for the parallel loops
  T vectors; ///< that one operation of the body becomes
  T strip; ///< points that take each iteration of the body's loop together; 0 for just the vectors
  T tasks;

  void forEach(auto &&knob) {
    knob("vector_axis", axis);
    knob("vectors", vectors);
    knob("strip", strip);
    knob("tiles", tasks);
  }
};

/// What a body costs, in the unit of plain loops: a cycle an operation.
struct BodyCost {
  double cycles = 0;
  int64_t instructions = 0; ///< in the code, where a loop's body counts once
  int64_t carried = 0;      ///< the most values that any loop keeps in vectors
  bool movesLanes = false;  ///< whether some read or write takes a lane at a time
};

class BodyCoster {
public:
  BodyCoster(ProgramOp program, int64_t vectors, int64_t lanes)
      : program_(program), vectors_(vectors), width_(vectors * lanes) {}

  /// With the lanes that `analysis` describes.
  BodyCost inVectors(Region &region, const LaneAnalysis &analysis) const {
    BodyCost cost;
    for (Operation &op : region.getOps()) {
      int64_t instructions = instructionsOf(op, analysis);
      bool movesLanes = isa<ReadOp, WriteOp>(op) && instructions == perLane * width_;
      add(cost, {real(instructions), instructions, vectorsCarriedBy(op, analysis), movesLanes}, 1);
      for (Region &inner : op.getRegions())
        add(cost, inVectors(inner, analysis), tripsOf(op));
    }
    return cost;
  }

  /// In scalars, but for the whole vectors of each parallel loop.
  BodyCost withVectorLoops(Region &region) const {
    BodyCost cost;
    for (Operation &op : region.getOps()) {
      add(cost, {real(operationsOf(op)), operationsOf(op)}, 1);
      int64_t trips = tripsOf(op);
      if (auto loop = dyn_cast<ForOp>(op); loop && isParallelLoop(loop)) {
        add(cost, inVectors(loop.getRegion(), LaneAnalysis(loop)), trips / width_);
        trips %= width_;
      }
      for (Region &inner : op.getRegions())
        add(cost, withVectorLoops(inner), trips);
    }
    return cost;
  }

private:
  /// To take a lane's index out of its vector, move the element, and put it in or out of a lane.
  static constexpr int64_t perLane = 3;

  static void add(BodyCost &total, const BodyCost &part, int64_t times) {
    total.cycles += part.cycles * real(times);
    total.instructions += part.instructions;
    total.carried = std::max(total.carried, part.carried);
    total.movesLanes |= part.movesLanes;
  }

  static int64_t vectorsCarriedBy(Operation &op, const LaneAnalysis &analysis) {
    if (!isa<ForOp>(op))
      return 0;
    return llvm::count_if(op.getResults(), [&](Value value) { return !analysis.isUniform(value); });
  }

  int64_t instructionsOf(Operation &op, const LaneAnalysis &analysis) const {
    if (auto read = dyn_cast<ReadOp>(op))
      return instructionsOf(read.getTable(), read.getIndices(), widestShuffledStride, analysis);
    if (auto write = dyn_cast<WriteOp>(op))
      return instructionsOf(write.getTable(), write.getIndices(), 1, analysis);
    bool isVector = op.getNumResults() == 1 && op.getNumRegions() == 0 &&
                    analysis.of(op.getResult(0)).kind == Variation::Arbitrary;
    return operationsOf(op) * (isVector ? vectors_ : 1);
  }

  /// For an access that takes whole vectors if its lanes are at most `widestStride` apart.
  int64_t instructionsOf(Value table, ValueRange indices, int64_t widestStride,
                         const LaneAnalysis &analysis) const {
    if (analysis.areUniform(indices))
      return 1;
    std::optional<RampIndex> ramp = analysis.rampIndexOf(indices);
    Layout layout = expectedLayoutOf(table);
    if (!ramp || layout.dimensions[ramp->dimension].empty())
      return perLane * width_;
    int64_t stride =
        std::abs(layout.dimensions[ramp->dimension].back().stride.typical() * ramp->variation.step);
    return stride <= widestStride ? std::max<int64_t>(2 * stride - 1, 1) * vectors_
                                  : perLane * width_;
  }

  /// Until layouts are chosen, it is that of a view of a row-major tensor.
  Layout expectedLayoutOf(Value table) const {
    size_t number = cast<mlir::BlockArgument>(table).getArgNumber();
    size_t operands = program_->getNumOperands();
    Value tensor =
        number < operands ? program_->getOperand(number) : program_->getResult(number - operands);
    return layoutOf(tensor).value_or(Layout::plain(shapeOf(tensor)));
  }

  ProgramOp program_;
  int64_t vectors_, width_;
};

int64_t gridRankOf(Operation *op) { return std::ssize(gridOf(op)); }

bool isVectorizableAlong(Operation *op, int64_t axis) {
  Region &body = op->getRegion(0);
  if (axis < gridRankOf(op))
    return gridOf(op)[axis].highest() > 1 && !LaneAnalysis(body, axis, {}).diverges();
  bool hasParallelLoop = false;
  body.walk([&](ForOp loop) { hasParallelLoop |= tripsOf(*loop) > 1 && isParallelLoop(loop); });
  return hasParallelLoop;
}

/// How often `loop` runs, if that is the same at every point.
std::optional<Extent> iterationsOf(ForOp loop) {
  std::optional<int64_t> begin = mlir::getConstantIntValue(loop.getLowerBound());
  std::optional<Extent> end = mlir::getConstantIntValue(loop.getUpperBound());
  if (auto open = loop.getUpperBound().getDefiningOp<ExtentOp>())
    end = open.getValue();
  if (!begin || !end || !mlir::isOneInteger(loop.getStep()))
    return std::nullopt;
  return *end - *begin;
}

/// The loop of a body that does nothing else, if it can be run an iteration at a time.
ForOp soleLoopOf(Operation *op) {
  Block &body = op->getRegion(0).front();
  if (!llvm::hasSingleElement(body.getOps<ForOp>()) ||
      llvm::any_of(body, llvm::IsaPred<WriteOp, CheckOp, mlir::scf::IfOp>))
    return nullptr;
  ForOp loop = *body.getOps<ForOp>().begin();
  bool carriesMask = llvm::any_of(loop.getResultTypes(), [](Type it) { return it.isInteger(1); });
  return iterationsOf(loop) && !carriesMask ? loop : nullptr;
}

/// The grid, with the count of runs of `points` in place of its extent along `axis`.
Shape runsOf(Operation *op, int64_t axis, int64_t points) {
  Shape runs(gridOf(op));
  if (axis < gridRankOf(op))
    runs[axis] = ceilDiv(runs[axis], points);
  return runs;
}

/// Whether the program's tensors are too large to stay in L2.
bool streamsTensors(Workload workload) {
  int64_t bytes = 0;
  for (Value tensor : llvm::concat<Value>(workload.op->getOperands(), workload.op->getResults()))
    bytes += bytesOf(tensor).typical();
  return bytes > workload.target.l2Bytes;
}

/// Emits a program's body by one schedule.
class ProgramEmitter {
public:
  ProgramEmitter(Kernel &kernel, const ProgramKnobs<int64_t> &knobs)
      : kernel_(kernel), axis_(knobs.axis), width_(knobs.vectors * kernel.target.lanes) {
    if (knobs.strip > 0)
      for (Type type : soleLoopOf(kernel.op).getResultTypes())
        carried_.push_back(kernel.scratch(Layout::plain({roundUp(knobs.strip, width_)}), type));
  }

  void emitPoint(const Point &point) const {
    emit({.point = point, .lanes = oneLane, .loopWidth = width_});
  }

  void emitVectors(const Point &first, const Index &count,
                   std::optional<Iteration> iteration = std::nullopt) const {
    Lanes lanes = Lanes::upTo(
        axis_, count, count.isConstant() ? roundUp(count.fixed(), kernel_.target.lanes) : width_);
    emit({.point = first, .lanes = lanes, .iteration = std::move(iteration)});
  }

  /// At most one piece of vectors.
  void emitRun(const Point &first, const Index &count) const {
    forEachPiece(kernel_, count, width_, width_,
                 [&](const Index &, const Index &size) { emitVectors(first, size); });
  }

  void emitStrip(const Point &first, const Index &count) const {
    kernel_.loop(unwrap(iterationsOf(soleLoopOf(kernel_.op))), [&](const Index &number) {
      forEachPiece(kernel_, count, width_, width_, [&](const Index &start, const Index &size) {
        auto carried = llvm::map_to_vector<2>(
            carried_, [&](const Buffer &memory) { return memory.from(0, start); });
        emitVectors(moved(first, axis_, start), size, Iteration{number, carried});
      });
    });
  }

private:
  void emit(BodyContext context) const {
    auto check = [&](Expr holds) { kernel_.check(holds); };
    context.tables = kernel_.arguments;
    context.check = check;
    emitBody(kernel_, kernel_.op->getRegion(0), {}, context);
  }

  Kernel &kernel_;
  int64_t axis_, width_;
  SmallVector<Buffer, 2> carried_;
};

class VectorProgram : public TypedAlgorithm<ProgramKnobs, Kernel> {
  StringRef name() const override { return "program"; }

  bool applies(Workload workload) const override {
    Operation *op = workload.op;
    return isa<ProgramOp>(op) && productOf(gridOf(op)) != 0 &&
           llvm::any_of(llvm::seq_inclusive<int64_t>(0, gridRankOf(op)),
                        [&](int64_t axis) { return isVectorizableAlong(op, axis); });
  }

  Space space(Workload workload) const override {
    auto axes = llvm::seq_inclusive<int64_t>(0, gridRankOf(workload.op));
    // LLVM splits a vector of any width into registers, while OpenCL C has only the native ones.
    bool splitsVectors = workload.target.device == Device::Cpu;
    return {.axis = {axes.begin(), axes.end()},
            .vectors = splitsVectors ? KnobValues{1, 2, 4, 8} : KnobValues{1},
            .strip = soleLoopOf(workload.op) ? KnobValues{0, 256, 512, 1024, 2048} : KnobValues{0},
            .tasks = taskCounts()};
  }

  Knobs defaultKnobs(Workload workload) const override {
    // A body this long keeps a core busy with one vector, and more would only be slower to compile.
    constexpr int64_t longBody = 128;
    // The parts of a wide vector are loaded and stored in any order, which defeats the prefetcher
    // that strips are meant for.
    constexpr int64_t mostInOrder = 2;
    Space all = space(workload);
    Cheapest cheapest(*this, workload);
    for (int64_t axis : all.axis) {
      for (int64_t vectors : all.vectors) {
        for (int64_t strip : all.strip) {
          if (strip > 0 && vectors > mostInOrder)
            continue;
          Knobs knobs{.axis = axis, .vectors = vectors, .strip = strip, .tasks = 1};
          Estimate alone = estimate(workload, knobs);
          knobs.tasks = defaultTasks(workload.target, alone.time.cycles());
          if (vectors == 1 || alone.unrolled <= longBody)
            cheapest.offer(knobs);
        }
      }
    }
    return cheapest.best();
  }

  Error check(Workload workload, const Knobs &knobs) const override {
    if (!isVectorizableAlong(workload.op, knobs.axis))
      return fail(Fault::IllegalSchedule, "{0} cannot run in vectors along axis {1}",
                  describe(workload.op), knobs.axis);
    if (knobs.strip > 0 && knobs.axis == gridRankOf(workload.op))
      return fail(Fault::IllegalSchedule, "strips need vectors along the grid");
    return Error::success();
  }

  Estimate estimate(Workload workload, const Knobs &knobs) const override {
    auto program = cast<ProgramOp>(workload.op);
    Region &body = program.getBody();
    int64_t lanes = workload.target.lanes;
    BodyCoster coster(program, knobs.vectors, lanes);
    BodyCost cost = knobs.axis < gridRankOf(program)
                        ? coster.inVectors(body, LaneAnalysis(body, knobs.axis, {}))
                        : coster.withVectorLoops(body);
    int64_t width = knobs.vectors * lanes;
    double bodies = real(productOf(runsOf(program, knobs.axis, width)));
    int64_t points = knobs.strip > 0 ? knobs.strip : width;
    int64_t runs = std::max<int64_t>(productOf(runsOf(program, knobs.axis, points)).typical(), 1);
    TaskCycles work{.compute = bodies * cost.cycles};
    if (ForOp loop = soleLoopOf(program); loop && knobs.axis < gridRankOf(program)) {
      double iterations = real(tripsOf(*loop));
      constexpr int64_t loadAndStore = 2;
      if (knobs.strip > 0)
        work.compute += bodies * iterations * real(loadAndStore * cost.carried * knobs.vectors);
      // Each iteration of a run starts somewhere new, and waits for a miss that nothing foresaw.
      constexpr double missCycles = 100;
      bool skipsMemory = gridOf(program)[knobs.axis].typical() > width && !cost.movesLanes;
      if (skipsMemory && streamsTensors(workload))
        work.cache = real(runs) * iterations * missCycles;
    }
    int64_t tasks = std::min(knobs.tasks, runs);
    return {.time = elapsedTime(workload.target, work, tasks),
            .tasks = tasks,
            // With one vector, what does not fit is spilled, as it would be in plain loops.
            .registers = knobs.vectors > 1 ? knobs.vectors * (cost.carried + 1) : 0,
            .unrolled = cost.instructions};
  }

  void generate(Kernel &kernel, const Knobs &knobs) const override {
    ProgramEmitter emitter(kernel, knobs);
    int64_t axis = knobs.axis;
    int64_t points = knobs.strip > 0 ? knobs.strip : knobs.vectors * kernel.target.lanes;
    forEachInTask(kernel, knobs.tasks, runsOf(kernel.op, axis, points), [&](const Point &place) {
      if (axis == gridRankOf(kernel.op))
        return emitter.emitPoint(place);
      inPiece(kernel, gridOf(kernel.op)[axis], points, place[axis],
              [&](const Index &start, const Index &count) {
                Point first = place;
                first[axis] = start;
                if (knobs.strip > 0)
                  emitter.emitStrip(first, count);
                else
                  emitter.emitRun(first, count);
              });
    });
  }
};

} // namespace

const CpuAlgorithm &vectorProgram() {
  static const VectorProgram algorithm;
  return algorithm;
}

} // namespace tenon
