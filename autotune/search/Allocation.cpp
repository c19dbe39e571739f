#include "autotune/search/Allocation.h"

namespace tenon::autotune {
namespace {

/// Searching for one candidate costs as much as for several.
constexpr int64_t trialsAtOnce = 2;

/// After so many failures in a row, the next trial would fail too.
constexpr int64_t mostFailures = 12;

/// A trial builds for about this long, and runs the kernel about this many times.
constexpr double buildSeconds = 0.06, runsInTrial = 16;

/// The seconds that the model is expected to gain for each second spent on one more trial. Gains
/// fall off as one over the trials made, unless the latest show otherwise.
double promiseOf(const Campaign &campaign, int64_t planned) {
  double gain = 0.2 / static_cast<double>(4 + campaign.trials + planned) +
                campaign.recentGain / static_cast<double>(4 + 4 * planned);
  return campaign.totalSeconds() * campaign.bestRatio() * gain /
         (buildSeconds + runsInTrial * campaign.seconds);
}

} // namespace

std::vector<Share> allocate(std::deque<Campaign> &campaigns, int64_t trials) {
  std::vector<Share> shares;
  for (Campaign &campaign : campaigns)
    if (!campaign.isExhausted && campaign.failuresInARow < mostFailures)
      shares.push_back({&campaign, 0});
  for (; trials > 0 && !shares.empty(); trials -= trialsAtOnce)
    llvm::max_element(shares, [](const Share &a, const Share &b) {
      return promiseOf(*a.campaign, a.trials) < promiseOf(*b.campaign, b.trials);
    })->trials += std::min(trials, trialsAtOnce);
  std::erase_if(shares, [](const Share &share) { return share.trials == 0; });
  return shares;
}

} // namespace tenon::autotune
