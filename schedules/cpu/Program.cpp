// Programs, in vectors. Either each lane runs the body for a point of the grid, which needs loops
// and branches that all lanes take alike:
//
//   for each `vectors` vectors of points, of this task:  body
//
// or the points run one at a time, and the lanes are iterations of the body's parallel loops:
//
//   for each point of this task:  body, with  for each `vectors` vectors of iterations:  ...
#include "schedules/Description.h"
#include "schedules/cpu/Algorithms.h"
#include "schedules/cpu/Tasks.h"
#include "schedules/emit/LaneAnalysis.h"
#include "schedules/emit/ScalarBody.h"
#include "schedules/model/Costs.h"

namespace tenon {
namespace {

using mlir::scf::ForOp;

template <typename T>
struct ProgramKnobs {
  T axis;    ///< the dimension of the grid that lanes run along, or its rank for the parallel loops
  T vectors; ///< that one operation of the body becomes
  T tasks;

  void forEach(auto &&knob) {
    knob("vector_axis", axis);
    knob("vectors", vectors);
    knob("tiles", tasks);
  }
};

/// What a body costs, in the unit of plain loops: a cycle an operation.
struct BodyCost {
  double cycles = 0;
  int64_t instructions = 0; ///< in the code, where a loop's body counts once
  int64_t carried = 0;      ///< the most values that any loop keeps in vectors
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
      add(cost, {real(instructions), instructions, vectorsCarriedBy(op, analysis)}, 1);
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
  static void add(BodyCost &total, const BodyCost &part, int64_t times) {
    total.cycles += part.cycles * real(times);
    total.instructions += part.instructions;
    total.carried = std::max(total.carried, part.carried);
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
    // To take a lane's index out of its vector, move the element, and put it in or out of a lane.
    constexpr int64_t perLane = 3;
    if (analysis.areUniform(indices))
      return 1;
    std::optional<RampIndex> ramp = analysis.rampIndexOf(indices);
    Layout layout = expectedLayoutOf(table);
    if (!ramp || layout.dimensions[ramp->dimension].empty())
      return perLane * width_;
    int64_t stride =
        std::abs(layout.dimensions[ramp->dimension].back().stride * ramp->variation.step);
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
    return gridOf(op)[axis] > 1 && !LaneAnalysis(body, axis, {}).diverges();
  bool hasParallelLoop = false;
  body.walk([&](ForOp loop) { hasParallelLoop |= tripsOf(*loop) > 1 && isParallelLoop(loop); });
  return hasParallelLoop;
}

/// How often the body runs along each dimension of the grid.
Shape runsOf(Operation *op, int64_t axis, int64_t width) {
  Shape runs(gridOf(op));
  if (axis < gridRankOf(op))
    runs[axis] = ceilDiv(runs[axis], width);
  return runs;
}

class VectorProgram : public TypedAlgorithm<ProgramKnobs, Kernel> {
  StringRef name() const override { return "program"; }

  bool applies(Workload workload) const override {
    Operation *op = workload.op;
    return isa<ProgramOp>(op) && countOf(gridOf(op)) > 0 &&
           llvm::any_of(llvm::seq_inclusive<int64_t>(0, gridRankOf(op)),
                        [&](int64_t axis) { return isVectorizableAlong(op, axis); });
  }

  Space space(Workload workload) const override {
    auto axes = llvm::seq_inclusive<int64_t>(0, gridRankOf(workload.op));
    // LLVM splits a vector of any width into registers, while OpenCL C has only the native ones.
    bool splitsVectors = workload.target.device == Device::Cpu;
    return {.axis = {axes.begin(), axes.end()},
            .vectors = splitsVectors ? KnobValues{1, 2, 4, 8} : KnobValues{1},
            .tasks = taskCounts()};
  }

  Knobs defaultKnobs(Workload workload) const override {
    // A body this long keeps a core busy with one vector, and more would only be slower to compile.
    constexpr int64_t longBody = 128;
    Space all = space(workload);
    Cheapest cheapest(*this, workload);
    for (int64_t axis : all.axis) {
      for (int64_t vectors : all.vectors) {
        Knobs knobs{.axis = axis, .vectors = vectors, .tasks = 1};
        Estimate alone = estimate(workload, knobs);
        if (vectors > 1 && alone.unrolled > longBody)
          break;
        knobs.tasks = defaultTasks(workload.target, alone.time.cycles());
        cheapest.offer(knobs);
      }
    }
    return cheapest.best();
  }

  Error check(Workload workload, const Knobs &knobs) const override {
    if (!isVectorizableAlong(workload.op, knobs.axis))
      return fail(Fault::IllegalSchedule, "{0} cannot run in vectors along axis {1}",
                  describe(workload.op), knobs.axis);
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
    int64_t runs = countOf(runsOf(program, knobs.axis, knobs.vectors * lanes));
    int64_t tasks = std::min(knobs.tasks, runs);
    return {.time = elapsedTime(workload.target, {.compute = real(runs) * cost.cycles}, tasks),
            .tasks = tasks,
            // With one vector, what does not fit is spilled, as it would be in plain loops.
            .registers = knobs.vectors > 1 ? knobs.vectors * (cost.carried + 1) : 0,
            .unrolled = cost.instructions};
  }

  void generate(Kernel &kernel, const Knobs &knobs) const override {
    int64_t lanes = kernel.target.lanes, width = knobs.vectors * lanes, axis = knobs.axis;
    auto check = [&](Expr holds) { kernel.check(holds); };
    auto emit = [&](const Point &point, Lanes points, int64_t loopWidth) {
      emitBody(kernel, kernel.op->getRegion(0), {},
               {kernel.arguments, point, points, check, loopWidth});
    };

    Shape runs = runsOf(kernel.op, axis, width);
    forEachInTask(kernel, knobs.tasks, runs, [&](const Point &place) {
      if (axis == gridRankOf(kernel.op))
        return emit(place, oneLane, width);
      Chunks points = Chunks::fixed(gridOf(kernel.op)[axis], width);
      kernel.loop(points, {place[axis], place[axis] + 1}, [&](const Chunk &some) {
        Point first = place;
        first[axis] = some.start;
        emit(first, {axis, some.size, roundUp(some.size, lanes)}, 1);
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
