#include "schedules/gpu/Work.h"

#include "schedules/emit/ScalarBody.h"

namespace tenon::gpu {
namespace {

/// Those that a work-item needs for addresses and counters.
constexpr int64_t spareRegisters = 24;

// Instructions for one element, with those for its address.
constexpr int64_t storeInstructions = 4, extraInstructions = 2;

/// How many groups of `items` work-items one compute unit holds at a time.
int64_t occupancyOf(const Work &work, const GpuModel &gpu, int64_t items) {
  int64_t groups = std::min({gpu.residentGroups, gpu.residentItems / items,
                             gpu.registerFile / (items * (work.registers + spareRegisters)),
                             gpu.localMemoryBytes / std::max<int64_t>(work.localBytes, 1)});
  return std::max<int64_t>(groups, 1);
}

/// That of the busiest compute unit.
Time timeOf(const Work &work, const GpuModel &gpu) {
  int64_t groups = ceilDiv(work.groups, gpu.computeUnits);
  int64_t items = roundUp(work.items, gpu.warpItems);
  double issuing = real(groups * items) * work.instructions / gpu.instructionsPerCycle;
  // Groups that are resident together wait for memory at the same time.
  double latency = real(ceilDiv(groups, occupancyOf(work, gpu, items))) *
                   (work.waits * gpu.memoryLatency + work.instructions);
  return {.compute = issuing,
          .cache = std::hypot(issuing, latency) - issuing, // the latency that is not hidden
          .memory = real(groups) * work.globalBytes / gpu.bytesPerCycle,
          .launch = gpu.launchCycles};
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

double epilogueInstructions(Operation *op) {
  auto fusible = cast<Fusible>(op);
  return real(storeInstructions + operationsIn(fusible.getEpilogue()) +
              extraInstructions * std::ssize(fusible.getExtras()));
}

} // namespace tenon::gpu
