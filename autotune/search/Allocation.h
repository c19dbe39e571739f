// Spends trials where the whole model can gain the most.
#pragma once

#include "autotune/tasks/TaskState.h"

namespace tenon::autotune {

struct Share {
  Campaign *campaign;
  int64_t trials;
};

/// Divides up to `trials` among the campaigns that can use any.
std::vector<Share> allocate(std::deque<Campaign> &campaigns, int64_t trials);

} // namespace tenon::autotune
