// Has the whole model judge what the kernels' own measurements suggest. Only it sees what a layout
// costs the neighbours, and it is why tuning never makes a model slower.
//
// The schedules that stand are the champion. Each challenger is compiled whole and timed in
// alternation with it: first each kernel's winner, then those of them that also won in the model,
// then each other layout across all the kernels that have it.
#pragma once

#include "autotune/Session.h"
#include "autotune/measure/Builder.h"

namespace tenon::autotune {

class ModelCheck {
public:
  ModelCheck(Session &session, const Graph &graph);

  /// Builds and times the model with its defaults, which tells the campaigns where the time goes.
  /// `unsupported` takes the runner's words if the machine cannot run the target.
  Error profile(std::string &unsupported);

  /// What to set aside for `challenge` and `conclude`, out of `seconds`.
  double reserve(double seconds) const;

  /// Tries the challengers that fit in `seconds`.
  Error challenge(double seconds);

  /// Times the champion against the defaults, and records it if it is faster, or else them.
  Error conclude();

  /// Whether the kernels' winners promise a gain, and there was no time to try them.
  bool hasUntriedWinners() const;

  const Graph &graph;
  double defaultSeconds = 0; ///< 0 until the model has been timed
  double ratio = 1;          ///< of what was last recorded
  bool isConcluded;

private:
  using Plan = std::map<Campaign *, Schedule>;

  struct Entrant {
    Plan plan;
    ModelModule module;
  };

  /// How a second entrant did against a first.
  struct Verdict {
    using Times = std::map<Campaign *, std::pair<double, double>>;

    Ratio whole;
    double firstSeconds;
    Times kernelSeconds;
  };

  Plan defaults() const;
  Plan recorded() const;
  Plan withWinners() const;
  std::vector<Plan> layoutPlans() const;

  Expected<Entrant> build(const Plan &plan);
  Error time(ArrayRef<const Entrant *> entrants, double seconds,
             function_ref<Error(const Outcome &)> finished);
  double secondsOf(const Campaign &campaign, const Entrant &entrant, const Timing &timing) const;
  Expected<std::optional<Verdict>> compare(const Entrant &first, const Entrant &second);
  Expected<std::optional<Verdict>> attempt(const Plan &plan);
  Error record(const Plan &plan, const Verdict *verdict);

  double contestSeconds() const;
  double attemptSeconds() const;

  Session &session_;
  std::vector<Campaign *> campaigns_;
  MemoryFile::Shared inputs_;
  Entrant baseline_, champion_;
  std::vector<Plan> tried_;
  bool hasBuiltRecorded_ = false;
  double buildSeconds_ = 0, loadSeconds_ = 0;
};

} // namespace tenon::autotune
