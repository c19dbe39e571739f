#include "runtime/opencl/EventLog.h"

#include "runtime/system/Clock.h"

#include <algorithm>

namespace tenon::runtime::opencl {

static int64_t timeOf(const Event &event, cl_profiling_info moment) {
  return static_cast<int64_t>(query<cl_ulong>(api().GetEventProfilingInfo, event.get(), moment));
}

static double &rowFor(Recording &recording, Recording::Activity activity, size_t index) {
  switch (activity) {
  case Recording::Activity::Upload:
    return recording.upload;
  case Recording::Activity::Download:
    return recording.download;
  case Recording::Activity::Kernel:
    break;
  }
  return recording.steps[index];
}

void EventLog::summarize() const {
  if (entries.empty())
    return;
  int64_t origin = timeOf(entries.front().event, CL_PROFILING_COMMAND_START);
  for (const auto &[activity, index, event] : entries) {
    int64_t start = timeOf(event, CL_PROFILING_COMMAND_START);
    int64_t duration = std::max<int64_t>(timeOf(event, CL_PROFILING_COMMAND_END) - start, 0);
    recording->deviceNanoseconds += duration;
    if (!recording->detailed)
      continue;
    if (activity == Recording::Activity::Kernel)
      recording->count(index);
    rowFor(*recording, activity, index) += toSeconds(duration);
    recording->spans.push_back(
        {activity, index, 0, toSeconds(start - origin), toSeconds(duration)});
  }
}

} // namespace tenon::runtime::opencl
