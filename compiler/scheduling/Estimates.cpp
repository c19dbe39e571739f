#include "compiler/scheduling/Estimates.h"

#include "compiler/Steps.h"
#include "ir/support/Invariant.h"
#include "schedules/Algorithm.h"
#include "schedules/Description.h"

#include "llvm/Support/JSON.h"

namespace tenon {

void printEstimates(FuncOp function, const Target &target, llvm::raw_ostream &out) {
  for (Operation *kernel : kernelsOf(function)) {
    Workload workload{kernel, target};
    Schedule schedule = choiceOf(kernel).schedule;
    Estimate estimate = unwrap(checkSchedule(workload, schedule))->estimate(workload, schedule);
    const Time &time = estimate.time;
    out << llvm::json::Value(llvm::json::Object{{"kernel", describe(kernel)},
                                                {"schedule", schedule.str()},
                                                {"tasks", estimate.tasks},
                                                {"compute", time.compute},
                                                {"cache", time.cache},
                                                {"cross_core", time.crossCore},
                                                {"imbalance", time.imbalance},
                                                {"scheduling", time.scheduling},
                                                {"memory", time.memory},
                                                {"launch", time.launch}})
        << '\n';
  }
}

} // namespace tenon
