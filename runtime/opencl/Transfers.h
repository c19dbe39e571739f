// Copies between the host's memory and a device's buffers. Whether the driver's own copy is faster,
// or one through a mapping of the buffer, differs from driver to driver. So both are timed, once,
// before the first large copy.
#pragma once

#include "runtime/opencl/Api.h"

#include <mutex>
#include <optional>

namespace tenon::runtime::opencl {

class Connection;

/// Any thread may use it.
class Transfers {
public:
  explicit Transfers(const Connection &connection) : connection(connection) {}

  /// These queue a copy of the first `bytes` of `buffer`, and return the driver's code. `data` is
  /// in use until the queue has finished.
  cl_int upload(cl_command_queue queue, cl_mem buffer, const void *data, size_t bytes,
                cl_event *event = nullptr) const;
  cl_int download(cl_command_queue queue, cl_mem buffer, void *data, size_t bytes,
                  cl_event *event = nullptr) const;

private:
  struct Ways {
    bool mapsUploads = false, mapsDownloads = false;
  };

  Ways waysFor(size_t bytes) const;
  Ways measure() const;

  const Connection &connection;
  mutable std::mutex mutex;
  mutable std::optional<Ways> measured;
};

} // namespace tenon::runtime::opencl
