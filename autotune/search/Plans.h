// The sets of schedules that are worth trying on the whole model, judged by how each kernel did by
// itself.
#pragma once

#include "autotune/tasks/TaskState.h"

namespace tenon::autotune {

/// A schedule for each task of one graph that is being tuned.
using Plan = std::map<TaskState *, Schedule>;

Plan defaultPlan(ArrayRef<TaskState *> tasks);

/// What whole-model checks have chosen so far, and the default where they have not.
Plan recordedPlan(ArrayRef<TaskState *> tasks);

/// `plan`, with each task's fastest schedule among those that give the same layout.
Plan withBestSchedules(Plan plan);

/// Variations of `plan` in other layouts, the most promising first. One gives each task whichever
/// layout is fastest for it alone. Each of the others moves all the tasks that it can to one
/// layout, so that no copies are needed between them.
std::vector<Plan> layoutPlans(const Plan &plan);

/// The seconds that a run should take less with `after` than with `before`.
double expectedGain(const Plan &before, const Plan &after);

} // namespace tenon::autotune
