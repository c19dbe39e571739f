#include "schedules/cpu/Costs.h"

#include "schedules/emit/ScalarBody.h"

namespace tenon {
namespace {

/// To hand a step to a spinning thread, move some lines to it, and hear back.
constexpr double launchCycles = 4000;
constexpr double tileCycles = 100;
constexpr int64_t tilesPerThread = 4;

/// The share of one core's bandwidth that each further core adds.
constexpr double memoryScaling = 0.7;

constexpr double exchangedBytesPerCycle = 6;

/// A WebAssembly engine swaps in optimised code only between calls, so a kernel's first tile is
/// slow. This is the weight of that one time against all runs.
constexpr double firstTileWeight = 0.15;

bool tiersUp(const Target &target) { return target.arch == "wasm32"; }

} // namespace

std::vector<int64_t> countsUpTo(int64_t most) {
  std::vector<int64_t> counts;
  for (int64_t count = 1; count < most;
       count += std::max<int64_t>(1, llvm::bit_floor<uint64_t>(count) / 2))
    counts.push_back(count);
  counts.push_back(most);
  return counts;
}

std::vector<int64_t> allUpTo(int64_t most) {
  auto counts = llvm::seq_inclusive<int64_t>(1, most);
  return {counts.begin(), counts.end()};
}

bool repaysThreads(double cycles) { return cycles > 2 * launchCycles; }

int64_t tilesFor(const Target &target, double cycles) {
  auto affordable = static_cast<int64_t>(std::min(cycles / (2 * launchCycles), 1e9));
  // A module for one thread may still be loaded with more.
  int64_t threads = std::max<int64_t>(target.threads, 2);
  if (affordable < threads)
    return std::max<int64_t>(affordable, 1);
  return std::min(affordable / threads, tilesPerThread * (tiersUp(target) ? 2 : 1)) * threads;
}

double elapsedCycles(const Target &target, double cycles, int64_t tiles, int64_t coldBytes) {
  int64_t threads = std::min(tiles, target.threads);
  double working = (cycles / static_cast<double>(tiles) + tileCycles) *
                   static_cast<double>(ceilDiv(tiles, threads));
  if (tiersUp(target) && cycles > 2 * launchCycles)
    working += firstTileWeight * cycles / static_cast<double>(tiles);
  double reading =
      static_cast<double>(coldBytes) /
      (target.weightBytesPerCycle * (1 + memoryScaling * static_cast<double>(threads - 1)));
  return std::hypot(working, reading) + (threads > 1 ? launchCycles : 0);
}

double reloadCycles(const Target &target, double bytes, int64_t footprint) {
  if (footprint <= target.l1Bytes * 3 / 4)
    return 0;
  return bytes / (footprint <= target.l2Bytes * 5 / 8 ? 640 : 96);
}

double exchangeCycles(const Target &target, int64_t bytes, int64_t rowBlocks) {
  return rowBlocks % target.threads == 0 ? 0 : static_cast<double>(bytes) / exchangedBytesPerCycle;
}

double epilogueCycles(Operation *op) {
  auto fusible = cast<Fusible>(op);
  return 1 + static_cast<double>(operationsIn(fusible.getEpilogue()) +
                                 std::ssize(fusible.getExtras())) /
                 3;
}

void Cheapest::offer(const Schedule &schedule) {
  if (llvm::errorToBool(algorithm_.check(workload_, schedule)))
    return;
  Estimate estimate = algorithm_.estimate(workload_, schedule);
  if (estimate.registers <= workload_.target.registers && estimate.cycles < cycles_) {
    best_ = schedule;
    cycles_ = estimate.cycles;
  }
}

} // namespace tenon
