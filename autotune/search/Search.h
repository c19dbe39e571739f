// Picks the schedules to measure next.
#pragma once

#include "autotune/Session.h"
#include "autotune/model/CostModel.h"

namespace tenon::autotune {

struct Proposal {
  Campaign *campaign;
  Schedule schedule;
  double predictedSeconds;
};

/// Up to `count` that have not been measured; none if the space is used up.
Expected<std::vector<Proposal>> propose(const Session &session, Campaign &campaign, int64_t count,
                                        const CostModel &model, Random &random);

} // namespace tenon::autotune
