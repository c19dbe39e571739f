// Maps and programs, one position at a time. It has no knobs: it is the fallback, and the oracle
// that every other generator is tested against.
//
//   for each position of this task:  body
#include "schedules/Description.h"
#include "schedules/cpu/Algorithms.h"
#include "schedules/cpu/Tasks.h"
#include "schedules/emit/MapBuffers.h"
#include "schedules/emit/ScalarBody.h"
#include "schedules/model/Costs.h"

namespace tenon {
namespace {

/// To count a position and work out its addresses. The body then takes a cycle an operation.
constexpr int64_t cyclesPerPosition = 4;

class PlainLoops : public TypedAlgorithm<NoKnobs, Kernel> {
  StringRef name() const override { return "plain"; }
  bool applies(Workload workload) const override { return isa<MapOp, ProgramOp>(workload.op); }
  Space space(Workload) const override { return {}; }
  Knobs defaultKnobs(Workload) const override { return {}; }

  Estimate estimate(Workload workload, const Knobs &) const override {
    int64_t positions = std::max<int64_t>(productOf(gridOf(workload.op)).typical(), 1);
    double cycles =
        real(positions) * real(cyclesPerPosition + operationsIn(workload.op->getRegion(0)));
    int64_t tasks = std::min(tasksFor(workload.target, cycles), positions);
    return {.time = elapsedTime(workload.target, {.compute = cycles}, tasks), .tasks = tasks};
  }

  void generate(Kernel &kernel, const Knobs &knobs) const override {
    int64_t tasks = estimate({kernel.op, kernel.target}, knobs).tasks;
    forEachInTask(kernel, tasks, gridOf(kernel.op),
                  [&](const Point &position) { emitPosition(kernel, position); });
  }
};

} // namespace

const CpuAlgorithm &plainLoops() {
  static const PlainLoops algorithm;
  return algorithm;
}

} // namespace tenon
