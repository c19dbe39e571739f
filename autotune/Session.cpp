#include "autotune/Session.h"

namespace tenon::autotune {

Error Session::record(ArrayRef<Record> records) {
  std::vector<Record> stamped = records;
  for (Record &record : stamped)
    record.groupLimit = model.options.target.groupLimit;
  if (Error error = file.append(stamped))
    return error;
  for (; recordsLearnt_ < file.records().size(); ++recordsLearnt_)
    for (TaskState &state : tasks)
      state.learn(file.records()[recordsLearnt_]);
  return Error::success();
}

Error Session::run(ArrayRef<Job> jobs, OnOutcome finished) {
  return runJobs(runner, jobs, finished, [&] { return budget.shouldStop(); });
}

TaskState *Session::stateOf(StringRef key, const Target &target) {
  auto found = llvm::find_if(tasks, [&](const TaskState &state) {
    return state.task.key == key && &state.task.target == &target;
  });
  return found == tasks.end() ? nullptr : &*found;
}

HardwareLookup Session::hardwareLookup() const {
  return [this](const Target &target) {
    auto found = hardware.find(&target);
    return found == hardware.end() ? Hardware() : found->second;
  };
}

} // namespace tenon::autotune
