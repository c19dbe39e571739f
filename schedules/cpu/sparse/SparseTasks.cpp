#include "schedules/cpu/sparse/SparseTasks.h"

#include "schedules/model/Costs.h"

namespace tenon {
namespace {

/// With this many tiles for each thread, one more for some of them matters little.
constexpr int64_t plentyOfTiles = 8;

Extent wantedTasks(const SparseShape &shape, const Target &target) {
  // With few tokens, the time goes on reading the weight. That takes as long as `reading` more.
  const MachineModel &machine = target.machine;
  double perToken = real(shape.steps() * shape.block.rows) / real(target.lanes);
  perToken = std::max(perToken / machine.fmasPerCycle, 1.0);
  auto reading =
      static_cast<int64_t>(real(shape.storedBytes) / machine.memoryBytesPerCycle / perToken);
  Extent work = shape.tokens + reading;
  // In thousandths, since one token may repay several tasks.
  return tasksAtRunTime(target, std::max(real(work), 1.0) * perToken, work * 1000);
}

} // namespace

SparseTask sparseTask(Kernel &kernel, const BsrArrays &weight, const SparseShape &shape,
                      Extent tiles, int64_t tokenBlocks, int64_t parts) {
  if (shape.tokens.isFixed()) {
    Point task = kernel.task({tokenBlocks, parts});
    Range spans = weight.spansOf(task[1]);
    return {kernel.share(task[0], tokenBlocks, tiles), spans};
  }
  // Each group of parts stages the tokens again, so the weight is cut only to balance the threads.
  Extent tasks = wantedTasks(shape, kernel.target), threads = kernel.target.threads;
  Extent blocks = maximum(minimum(minimum(tiles, tasks), tokenBlocks), 1);
  Extent groups = minimum(ceilDiv(plentyOfTiles * threads, maximum(tiles, 1)), parts);
  groups = maximum(minimum(ifEqual(tiles % threads, 0, 1, groups), tasks), 1);

  kernel.mostTasks = tasks;
  Point task = kernel.task({groups, blocks});
  Range own = kernel.share(task[0], groups, parts);
  return {kernel.share(task[1], blocks, tiles),
          {weight.spansOf(own.begin).begin, weight.spansOf(own.end - 1).end}};
}

} // namespace tenon
