#include "schedules/model/Costs.h"

#include "schedules/emit/ScalarBody.h"
#include "schedules/model/Shares.h"

namespace tenon {
namespace {

/// The share of the largest task's excess that stealing does not even out.
constexpr double unstolenShare = 0.25;

} // namespace

bool repaysThreads(const Target &target, double cycles) {
  return cycles > 2 * target.machine.launchCycles;
}

int64_t tasksFor(const Target &target, double cycles) {
  auto affordable = static_cast<int64_t>(std::min(cycles / (2 * target.machine.launchCycles), 1e9));
  // A module for one thread may still be loaded with more.
  int64_t threads = std::max<int64_t>(target.threads, 2);
  if (affordable < threads)
    return std::max<int64_t>(affordable, 1);
  return std::min(affordable / threads, target.machine.tasksPerThread) * threads;
}

Extent tasksAtRunTime(const Target &target, double typicalCycles, Extent work) {
  double perCycle = std::max(real(work), 1.0) / std::max(typicalCycles, 1.0);
  auto perTask =
      static_cast<int64_t>(std::clamp(2 * target.machine.launchCycles * perCycle, 1.0, 1e8));
  int64_t threads = std::max<int64_t>(target.threads, 2);
  Extent rounds = minimum(work / (perTask * threads), target.machine.tasksPerThread);
  // Work that does not repay all threads may still repay some.
  Extent fewer = threads > 2 ? maximum(minimum(work / perTask, threads), 1) : 1;
  return maximum(rounds * threads, fewer);
}

Time elapsedTime(const Target &target, TaskCycles work, int64_t tasks, int64_t coldBytes) {
  const MachineModel &machine = target.machine;
  double threads = real(std::min(tasks, target.threads));
  double rounds = std::ceil(real(tasks) / threads);
  double even = work.compute + work.cache + work.crossCore;
  // No thread can take a part of a task, so the largest one's excess stays whole.
  double unstolen = hasManyThreads(target) ? std::max(unstolenShare, 1 / rounds) : unstolenShare;
  double paced = even * (1 + unstolen * (work.unevenness - 1)), task = paced / real(tasks);
  double warmUp = repaysThreads(target, paced) ? machine.firstTaskWeight * task : 0;
  double bandwidth = machine.memoryBytesPerCycle * (1 + machine.memoryScaling * (threads - 1));
  return {.compute = work.compute / threads,
          .cache = work.cache / threads,
          .crossCore = work.crossCore / threads,
          .imbalance = task * rounds - even / threads,
          .scheduling = machine.taskCycles * rounds + warmUp,
          .memory = real(coldBytes) / bandwidth,
          .launch = threads > 1 ? machine.launchCycles : 0};
}

double reloadCycles(const Target &target, double bytes, int64_t footprint) {
  // Other data shares each cache, so a working set stays only if it leaves some room.
  if (footprint <= target.l1Bytes * 3 / 4)
    return 0;
  bool staysInL2 = footprint <= target.l2Bytes * 5 / 8;
  return bytes /
         (staysInL2 ? target.machine.l2BytesPerStallCycle : target.machine.l3BytesPerStallCycle);
}

double exchangeCycles(const Target &target, int64_t bytes, int64_t rowBlocks) {
  return rowBlocks % target.threads == 0 ? 0 : real(bytes) / target.machine.crossCoreBytesPerCycle;
}

double epilogueCycles(Workload workload) {
  auto fusible = cast<Fusible>(workload.op);
  int64_t operations = operationsIn(fusible.getEpilogue()) + std::ssize(fusible.getExtras());
  return 1 + real(operations) / workload.target.machine.simpleOpsPerCycle;
}

} // namespace tenon
