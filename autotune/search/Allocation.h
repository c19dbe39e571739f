// Spends trials where the whole model can gain the most.
#pragma once

#include "autotune/tasks/TaskState.h"

namespace tenon::autotune {

struct Share {
  TaskState *state;
  int64_t trials;
};

/// Divides up to `trials` among the tasks that can use any.
std::vector<Share> allocate(std::deque<TaskState> &tasks, int64_t trials);

} // namespace tenon::autotune
