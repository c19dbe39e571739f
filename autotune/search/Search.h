// Picks the schedules to measure next.
#pragma once

#include "autotune/Session.h"
#include "autotune/model/CostModel.h"

namespace tenon::autotune {

struct Proposal {
  TaskState *state;
  Schedule schedule;
  double predictedSeconds;
};

/// Up to `count` schedules that have not been measured; none if the search space is exhausted.
Expected<std::vector<Proposal>> propose(const Session &session, TaskState &state, int64_t count,
                                        const CostModel &model, Random &random);

} // namespace tenon::autotune
