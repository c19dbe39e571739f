// How a GEMM is cut into tiles and blocks. Gemm.cpp chooses the knobs.
#include "schedules/cpu/gemm/Gemm.h"

#include "schedules/emit/Widening.h"
#include "schedules/model/Costs.h"

namespace tenon {
namespace {

/// Hardware prefetchers need a stream this long to get up to speed.
constexpr int64_t shortestStreamBytes = 16 << 10;

/// A smaller weight does not repay open rows the code that streams it.
constexpr int64_t fewestStreamedWeights = 1 << 17;

/// Threads that each take rows keep them in their caches from layer to layer, but each reads all
/// of B. That pays from this many rows for each.
constexpr int64_t rowsThatRepayAThread = 48;

bool isOpen(const GemmProblem &problem) {
  return !isFixed({problem.batch, problem.m, problem.k, problem.n});
}

Extent wantedTasks(const GemmProblem &problem, const Target &target) {
  // With few rows, the time goes on reading B. That takes as long as `reading` more rows would.
  double cycles = problem.multiplyAdd(target).cycles;
  double bytes = real(target.lanes * problem.depth() * bytesOf(problem.element));
  auto reading = static_cast<int64_t>(bytes / problem.weightBytesPerCycle(target) / cycles);
  Extent work =
      problem.batch * problem.k * ceilDiv(problem.n, target.lanes) * (problem.m + reading);
  return tasksAtRunTime(target, std::max(real(work), 1.0) * cycles, work);
}

int64_t mostTilesInOpenBlock(const GemmKnobs<int64_t> &knobs) {
  return ceilDiv(plannedRows, knobs.rows * knobs.rowBlocks);
}

/// For a packed weight that one row tile reads.
int64_t streamsFor(const GemmPlan &plan, const Target &target, Storage storage) {
  const GemmProblem &problem = plan.problem;
  int64_t depth = problem.k.fixed() * problem.depth();
  // Wide vectors empty a stream fast, and more than two then get in each other's way. On Arm, LLVM
  // loads ahead in each stream, and spills for more than two.
  int64_t most = hasWideVectors(target) || target.arch == "aarch64" ? 2 : mostStreams;
  // The panels of open rows are narrow, as many rows like them.
  if (problem.m.isOpen())
    return depth * problem.n >= fewestStreamedWeights ? std::min(most, mostStreams / 2) : 1;
  OpBuilder builder(problem.element.getContext());
  int64_t panelBytes = depth * plan.width * bytesOf(storedType(builder, storage));
  return std::clamp<int64_t>(llvm::bit_floor<uint64_t>(panelBytes / shortestStreamBytes), 1, most);
}

/// Cuts the rows into blocks that stay in cache, and then the columns until there are enough tasks.
void cutForSizeAtHand(GemmPlan &plan, const Target &target) {
  Extent tiles = plan.rowTiles.count(), threads = target.threads;
  Extent tasks = ceilDiv(wantedTasks(plan.problem, target), maximum(plan.problem.batch, 1));
  Extent mostColumnBlocks = plan.columnBlocks;
  // Each block of columns transposes A again for a residual.
  if (plan.problem.hasResidual())
    tasks = minimum(tasks, maximum(threads, 2));

  Extent blocks = ceilDiv(tiles, mostTilesInOpenBlock(plan.knobs));
  if (threads > 1) {
    Extent most = plan.problem.m / (rowsThatRepayAThread * threads) * threads;
    blocks = maximum(blocks, minimum(roundUp(blocks, threads), most));
  }
  blocks = maximum(blocks, minimum(tasks, threads * 2) / mostColumnBlocks);
  plan.rowBlocks = maximum(minimum(blocks, tiles), 1);
  plan.columnBlocks = maximum(minimum(ceilDiv(tasks, plan.rowBlocks), mostColumnBlocks), 1);
}

} // namespace

GemmProblem GemmProblem::planned() const {
  if (!isOpen(*this))
    return *this;
  GemmShape shape{plannedBatch(batch), plannedSize(m, plannedRows), plannedSize(k), plannedSize(n)};
  double bytesForEach = real(m * k) > 0 ? real(aBytes) / real(m * k) : real(bytesOf(element));
  return {shape, element, static_cast<int64_t>(bytesForEach * real(shape.m * shape.k)), words,
          isRepeated};
}

MultiplyAdd GemmProblem::multiplyAdd(const Target &target) const {
  if (!isInWords())
    return MultiplyAdd::of(element, target);
  return MultiplyAdd::of(words.dot, element.getContext(), target, words.isUnsigned);
}

double GemmProblem::weightBytesPerCycle(const Target &target) const {
  bool staysInCache =
      isRepeated && real(k * depth() * n * bytesOf(element)) <= real(target.l2Bytes);
  return staysInCache ? target.machine.l3BytesPerCycle : target.machine.memoryBytesPerCycle;
}

double GemmProblem::typicalShare() const {
  auto workOf = [](const GemmShape &shape) {
    return std::max(real(shape.batch) * real(shape.m) * real(shape.k) * real(shape.n), 1.0);
  };
  return workOf(*this) / workOf(planned());
}

GemmPlan::GemmPlan(const GemmProblem &problem, const Target &target,
                   const GemmKnobs<int64_t> &knobs)
    : problem(problem), knobs(knobs),
      width(std::min(knobs.vectors, ceilDiv(problem.n, target.lanes).highest()) * target.lanes),
      rowTiles(Chunks::even(problem.m, knobs.rows)), panels(Chunks::fixed(problem.n, width)),
      rowBlocks(minimum(knobs.rowBlocks, rowTiles.count())),
      columnBlocks(maximum(minimum(knobs.columnBlocks, panels.count()), 1)) {
  if (problem.m.isOpen())
    cutForSizeAtHand(*this, target);
}

GemmPlan GemmPlan::planned(const GemmProblem &problem, const Target &target,
                           const GemmKnobs<int64_t> &knobs) {
  GemmPlan plan(problem.planned(), target, knobs);
  if (problem.m.isOpen())
    cutForSizeAtHand(plan, target);
  return plan;
}

int64_t GemmPlan::mostRowsInBlock() const {
  return rowTiles.largest() *
         (problem.m.isOpen() ? mostTilesInOpenBlock(knobs) : rowTilesInBlock().fixed());
}

void GemmPlan::fillOptionalKnobs(const Target &target, std::optional<Narrowing> packed) {
  Extent tiles =
      isOpen(problem) ? planned(problem, target, knobs).rowTilesInBlock() : rowTilesInBlock();
  if (knobs.staging == unsetKnob) {
    bool isReady = packed ? packed->storage == Storage::Float32 : problem.n == width;
    if (problem.isInWords())
      isReady = packed && bytesOf(problem.element) == 1;
    knobs.staging = !isReady && tiles >= rowTilesThatRepayStaging;
    if (knobs.staging)
      knobs.rowsOuter = 0;
  }
  // With one row tile each weight is read once, from memory, and that is all that takes time.
  if (knobs.streams == unsetKnob)
    knobs.streams = packed && (problem.m.isOpen() || tiles == 1)
                        ? streamsFor(*this, target, packed->storage)
                        : 1;
}

void GemmPlan::limitTasks(Kernel &kernel) const {
  if (isOpen(problem))
    kernel.mostTasks = wantedTasks(problem, kernel.target);
}

} // namespace tenon
