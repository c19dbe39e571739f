// Maps and programs, one position at a time. It has no knobs: it is the fallback, and the oracle
// that every other generator is tested against.
//
//   for each position of this tile:  body
#include "schedules/Description.h"
#include "schedules/cpu/Algorithms.h"
#include "schedules/emit/MapBuffers.h"
#include "schedules/emit/ScalarBody.h"
#include "schedules/model/Costs.h"

namespace tenon {
namespace {

class PlainLoops : public CpuAlgorithm {
  StringRef name() const override { return "plain"; }
  bool applies(Workload workload) const override { return isa<MapOp, ProgramOp>(workload.op); }
  std::vector<Knob> knobs(Workload) const override { return {}; }
  Schedule defaultSchedule(Workload) const override { return plainSchedule(); }

  Estimate estimate(Workload workload, const Schedule &) const override {
    int64_t positions = std::max<int64_t>(countOf(gridOf(workload.op)), 1);
    double cycles = static_cast<double>(positions) *
                    static_cast<double>(4 + operationsIn(workload.op->getRegion(0)));
    int64_t tiles = std::min(tasksFor(workload.target, cycles), positions);
    return {.time = elapsedTime(workload.target, {.compute = cycles}, tiles), .tasks = tiles};
  }

  void generate(Kernel &kernel, const Schedule &schedule) const override {
    ArrayRef<Extent> grid = gridOf(kernel.op);
    int64_t tiles = estimate({kernel.op, kernel.target}, schedule).tasks;
    kernel.loop(kernel.share(kernel.task(tiles)[0], tiles, countOf(grid)),
                [&](const Index &number) { emitPosition(kernel, kernel.split(number, grid)); });
  }
};

} // namespace

const CpuAlgorithm &plainLoops() {
  static const PlainLoops algorithm;
  return algorithm;
}

} // namespace tenon
