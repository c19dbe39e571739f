#include "autotune/Session.h"

namespace tenon::autotune {

Error Session::record(ArrayRef<Record> records) {
  if (Error error = file.append(records))
    return error;
  for (; known_ < file.records().size(); ++known_)
    for (Campaign &campaign : campaigns)
      if (campaign.owns(file.records()[known_]))
        campaign.learn(file.records()[known_]);
  return Error::success();
}

Error Session::run(ArrayRef<Job> jobs, function_ref<Error(size_t, const Outcome &)> finished) {
  auto judge = [&](size_t number, const Exit &exit) {
    return finished(number, Outcome(jobs[number], exit));
  };
  return runner.run(jobs, judge, [&] { return budget.goOn(); });
}

Campaign *Session::campaignOf(StringRef key, const Target &target) {
  auto found = llvm::find_if(campaigns, [&](const Campaign &campaign) {
    return campaign.task.key == key && &campaign.task.target == &target;
  });
  return found == campaigns.end() ? nullptr : &*found;
}

} // namespace tenon::autotune
