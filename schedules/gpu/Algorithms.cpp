#include "schedules/gpu/Algorithms.h"

#include "schedules/emit/ScalarBody.h"
#include "schedules/model/Costs.h"

namespace tenon::gpu {
namespace {

/// OpenCL 1.2 promises this much local memory, and desktop and phone GPUs take groups this large.
constexpr int64_t mostLocalBytes = 32 << 10, mostItems = 256;

/// Estimates assume a mid-range GPU. Its compute units each have these.
constexpr int64_t computeUnits = 32;
constexpr int64_t lockstep = 64, instructionsPerCycle = 64, bytesPerCycle = 16;
constexpr int64_t residentGroups = 16, residentItems = 2048, registerFile = 64 << 10,
                  localMemory = 64 << 10;
constexpr double launchCycles = 5000, memoryLatency = 400;

/// For addresses and counters.
constexpr int64_t spareRegisters = 24;

double cyclesOf(const Work &work) {
  int64_t groups = ceilDiv(work.groups, computeUnits), items = roundUp(work.items, lockstep);
  int64_t resident = std::min({residentGroups, residentItems / items,
                               registerFile / (items * (work.registers + spareRegisters)),
                               localMemory / std::max<int64_t>(work.localBytes, 1)});
  double issuing = static_cast<double>(groups * items) * work.operations / instructionsPerCycle;
  double moving = static_cast<double>(groups) * work.globalBytes / bytesPerCycle;
  // Groups that are resident together wait at the same time.
  double waiting = static_cast<double>(ceilDiv(groups, std::max<int64_t>(resident, 1))) *
                   (work.waits * memoryLatency + work.operations);
  return launchCycles + std::hypot(issuing, moving, waiting);
}

} // namespace

Schedule GpuAlgorithm::defaultSchedule(Workload workload) const { return cheapest(workload, {}); }

Schedule GpuAlgorithm::cheapest(Workload workload,
                                const std::map<std::string, int64_t> &pinned) const {
  std::vector<Knob> knobs = this->knobs(workload);
  Schedule schedule{name().str(), {}};
  Cheapest cheapest(*this, workload);
  std::function<void(ArrayRef<Knob>)> vary = [&](ArrayRef<Knob> rest) {
    if (rest.empty())
      return cheapest.offer(schedule);
    std::vector<int64_t> values = rest.front().values;
    if (auto pin = pinned.find(rest.front().name); pin != pinned.end())
      values = {std::min(pin->second, values.back())};
    for (int64_t value : values) {
      schedule.values[rest.front().name] = value;
      vary(rest.drop_front());
    }
  };
  vary(knobs);
  return cheapest.best();
}

Error GpuAlgorithm::check(Workload workload, const Schedule &schedule) const {
  Work needs = work(workload.op, schedule);
  if (needs.items > mostItems)
    return fail(Fault::IllegalSchedule, "'{0}' has {1} work-items in a group, and the most is {2}",
                schedule.str(), needs.items, mostItems);
  if (needs.localBytes > mostLocalBytes)
    return fail(Fault::IllegalSchedule,
                "'{0}' needs {1} bytes of local memory, and the most is {2}", schedule.str(),
                needs.localBytes, mostLocalBytes);
  return Error::success();
}

Estimate GpuAlgorithm::estimate(Workload workload, const Schedule &schedule) const {
  Work needs = work(workload.op, schedule);
  return {.time = {.compute = cyclesOf(needs)},
          .tasks = needs.groups,
          .registers = ceilDiv(needs.registers, workload.target.lanes),
          .unrolled = needs.unrolled,
          .loadsPerStep = needs.loadsPerStep,
          .usefulShare = needs.usefulShare,
          .innerBytes = needs.localBytes,
          .outerBytes = static_cast<int64_t>(needs.globalBytes),
          .streamedBytes = static_cast<int64_t>(needs.globalBytes) * needs.groups};
}

std::vector<int64_t> powersFor(Extent extent, int64_t most) {
  std::vector<int64_t> powers{1};
  while (powers.back() < std::min(extent, most))
    powers.push_back(2 * powers.back());
  return powers;
}

std::vector<int64_t> widthsFor(Extent extent) { return powersFor(widthFor(extent), 4); }

double sectorBytes(int64_t floats) { return static_cast<double>(roundUp(floats * 4, 32)); }

double epilogueOperations(Operation *op) {
  auto fusible = cast<Fusible>(op);
  return static_cast<double>(4 + operationsIn(fusible.getEpilogue()) +
                             2 * std::ssize(fusible.getExtras()));
}

ArrayRef<const GpuAlgorithm *> algorithms() {
  static const GpuAlgorithm *const all[] = {&vectorMap(),     &plainItems(),    &stagedProduct(),
                                            &directProduct(), &sparseProduct(), &slidingWindow(),
                                            &lineReduction()};
  return all;
}

void generateKernel(WorkGroup &kernel) {
  Schedule schedule = choiceOf(kernel.op).schedule;
  for (const GpuAlgorithm *algorithm : algorithms())
    if (algorithm->name() == schedule.name)
      algorithm->generate(kernel, schedule);
  kernel.finish();
}

} // namespace tenon::gpu
