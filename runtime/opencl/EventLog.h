// The events of one run's commands. It makes none unless the run is recorded, and releases all when
// the run ends, so none can pile up.
#pragma once

#include "runtime/Device.h"
#include "runtime/opencl/Api.h"

namespace tenon::runtime::opencl {

class EventLog {
public:
  /// `recording` may be null.
  explicit EventLog(Recording *recording) : recording(recording) {}

  /// `enqueue` takes where to put the command's event, and returns the driver's code.
  template <typename Enqueue>
  cl_int add(Recording::Activity activity, size_t index, Enqueue enqueue) {
    if (!recording)
      return enqueue(nullptr);
    cl_event event = nullptr;
    cl_int code = enqueue(&event);
    if (code == CL_SUCCESS)
      entries.push_back({activity, index, Event(event)});
    return code;
  }

  /// Fills in the recording from the device's clock. The commands must have finished.
  void summarize() const;

private:
  struct Entry {
    Recording::Activity activity;
    size_t index;
    Event event;
  };

  Recording *recording;
  std::vector<Entry> entries;
};

} // namespace tenon::runtime::opencl
