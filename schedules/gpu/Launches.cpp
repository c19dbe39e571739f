#include "schedules/gpu/Launches.h"

#include "ir/Choices.h"

namespace tenon::gpu {

bool hasSecondLaunch(Operation *kernel) {
  Schedule schedule = choiceOf(kernel).schedule;
  auto splits = schedule.values.find(std::string_view(splitsKnob));
  return schedule.name.starts_with("gpu_") && splits != schedule.values.end() && splits->second > 1;
}

} // namespace tenon::gpu
