#include "schedules/gpu/Work.h"

#include "schedules/emit/ScalarBody.h"

namespace tenon::gpu {
namespace {

/// The registers that a work-item needs for addresses, counters and early loads. On a GPU with few
/// registers, the compiler makes do with less.
constexpr int64_t spareRegisters = 40;

// Instructions for one element, with those for its address.
constexpr int64_t storeInstructions = 4, extraInstructions = 2;

/// For each level of the tree that reduces across a team, with its barrier.
constexpr double halvingInstructions = 12;

/// How much slower a kernel runs if it spills, or uses local memory on a device that emulates
/// it in global memory.
constexpr double spillingSlowdown = 4, emulationSlowdown = 4;

/// A schedule that is counted to need more than this share of a work-item's registers is assumed to
/// spill, since the count is rough.
constexpr double safeRegisterShare = 0.875;

int64_t registersOf(const Work &work, const GpuModel &gpu) {
  return work.registers + work.heldRegisters + std::min(spareRegisters, gpu.itemRegisters / 4);
}

/// How many groups of `items` work-items one compute unit holds at a time.
int64_t occupancyOf(const Work &work, const GpuModel &gpu, int64_t items) {
  int64_t groups = std::min({gpu.residentGroups, gpu.residentItems / items,
                             gpu.registerFile / (items * registersOf(work, gpu)),
                             gpu.localMemoryBytes / std::max<int64_t>(work.localBytes, 1)});
  return std::max<int64_t>(groups, 1);
}

double slowdownOf(const Work &work, const GpuModel &gpu) {
  return (real(registersOf(work, gpu)) > safeRegisterShare * real(gpu.itemRegisters)
              ? spillingSlowdown
              : 1) *
         (work.localBytes > 0 && !gpu.hasLocalMemory ? emulationSlowdown : 1);
}

/// Includes writing the partial results to global memory, and reading them back.
double secondLaunchCycles(const Work &work, const GpuModel &gpu) {
  if (work.partialBytes == 0)
    return 0;
  return gpu.launchCycles + gpu.memoryLatency +
         real(2 * work.partialBytes) / (real(gpu.computeUnits) * gpu.bytesPerCycle);
}

/// The time of the busiest compute unit.
Time timeOf(const Work &work, const GpuModel &gpu) {
  int64_t groups = ceilDiv(work.groups, gpu.computeUnits);
  int64_t items = roundUp(work.items, gpu.warpItems);
  double slowdown = slowdownOf(work, gpu), instructions = slowdown * work.instructions;
  double issuing = real(groups * items) * instructions / gpu.instructionsPerCycle;
  // Groups that are resident together wait for memory at the same time.
  double latency = real(ceilDiv(groups, occupancyOf(work, gpu, items))) *
                   (work.memoryStalls * gpu.memoryLatency + instructions);
  return {.compute = issuing,
          .cache = std::hypot(issuing, latency) - issuing, // the latency that is not hidden
          .memory = real(groups) * slowdown * work.globalBytes / gpu.bytesPerCycle,
          .launch = gpu.launchCycles + secondLaunchCycles(work, gpu)};
}

} // namespace

Error checkLimits(const Work &work, const GpuModel &gpu, function_ref<Schedule()> schedule) {
  if (work.items > gpu.mostItems)
    return fail(Fault::IllegalSchedule, "'{0}' has {1} work-items in a group, and the most is {2}",
                schedule().str(), work.items, gpu.mostItems);
  if (work.localBytes > gpu.mostLocalBytes)
    return fail(Fault::IllegalSchedule,
                "'{0}' needs {1} bytes of local memory, and the most is {2}", schedule().str(),
                work.localBytes, gpu.mostLocalBytes);
  return Error::success();
}

Estimate estimateOf(const Work &work, const Target &target) {
  auto groupBytes = static_cast<int64_t>(work.globalBytes);
  return {.time = timeOf(work, *target.gpu),
          .tasks = work.groups,
          .registers = ceilDiv(work.registers, target.lanes),
          .unrolled = work.unrolled,
          .loadsPerStep = work.loadsPerStep,
          .usefulShare = work.usefulShare,
          .innerBytes = work.localBytes,
          .outerBytes = groupBytes,
          .streamedBytes = groupBytes * work.groups};
}

double sectorBytes(const GpuModel &gpu, int64_t floats) {
  return real(roundUp(floats * floatBytes, gpu.sectorBytes));
}

double combiningInstructions(const GpuModel &gpu, int64_t teams, int64_t members) {
  double halvings = std::log2(2 * members);
  // A subgroup's reduction and one barrier.
  if (gpu.subgroupItems > 0 && teams == 1)
    halvings = std::min(halvings, 2.0);
  return halvings * halvingInstructions;
}

double epilogueInstructions(Operation *op) {
  auto fusible = dyn_cast<Fusible>(op);
  if (!fusible)
    return storeInstructions;
  return real(storeInstructions + operationsIn(fusible.getEpilogue()) +
              extraInstructions * std::ssize(fusible.getExtras()));
}

} // namespace tenon::gpu
