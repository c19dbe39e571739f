#include "autotune/search/Allocation.h"

namespace tenon::autotune {
namespace {

/// A search for one candidate costs as much as a search for several, so tasks get trials in pairs.
constexpr int64_t trialsAtOnce = 2;

/// A task is given up after this many failures in a row.
constexpr int64_t mostFailures = 12;

/// A trial builds for about this long, and runs the kernel about this many times.
constexpr double buildSeconds = 0.06, runsInTrial = 16;

/// The seconds that the model is expected to gain for each second spent on one more trial. A
/// trial's gain is taken to fall off as one over the trials made, and recent gains raise that.
double priorityOf(const TaskState &state, int64_t planned) {
  double gain = 0.2 / real(4 + state.trials + planned) + state.recentGain / real(4 + 4 * planned);
  return state.totalSeconds() * state.bestRatio() * gain /
         (buildSeconds + runsInTrial * state.seconds);
}

} // namespace

std::vector<Share> allocate(std::deque<TaskState> &tasks, int64_t trials) {
  std::vector<Share> shares;
  for (TaskState &state : tasks)
    if (!state.isExhausted && state.failuresInARow < mostFailures)
      shares.push_back({&state, 0});
  auto hasLowerPriority = [](const Share &a, const Share &b) {
    return priorityOf(*a.state, a.trials) < priorityOf(*b.state, b.trials);
  };
  for (; trials > 0 && !shares.empty(); trials -= trialsAtOnce)
    llvm::max_element(shares, hasLowerPriority)->trials += std::min(trials, trialsAtOnce);
  std::erase_if(shares, [](const Share &share) { return share.trials == 0; });
  return shares;
}

} // namespace tenon::autotune
