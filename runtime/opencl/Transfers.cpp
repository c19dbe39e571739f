#include "runtime/opencl/Transfers.h"

#include "runtime/opencl/Connection.h"

#include <algorithm>
#include <chrono>
#include <cstring>

namespace tenon::runtime::opencl {
namespace {

/// Mapping waits for the device, which a smaller copy does not repay.
constexpr size_t leastMappedBytes = 256 << 10;

constexpr size_t trialBytes = 1 << 20;
constexpr int trialRounds = 4;
/// Mapping is chosen if it takes less than this share of the time.
constexpr double clearWin = 0.85;

struct Copy {
  cl_int up(bool maps) const {
    if (!maps)
      return api().EnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, bytes, data, 0, nullptr, event);
    cl_int code = CL_SUCCESS;
    void *mapped = api().EnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_WRITE_INVALIDATE_REGION, 0,
                                          bytes, 0, nullptr, nullptr, &code);
    if (code != CL_SUCCESS)
      return code;
    std::memcpy(mapped, data, bytes);
    return api().EnqueueUnmapMemObject(queue, buffer, mapped, 0, nullptr, event);
  }

  cl_int down(bool maps) const {
    if (!maps)
      return api().EnqueueReadBuffer(queue, buffer, CL_FALSE, 0, bytes, data, 0, nullptr, event);
    cl_int code = CL_SUCCESS;
    void *mapped = api().EnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_READ, 0, bytes, 0, nullptr,
                                          event, &code);
    if (code != CL_SUCCESS)
      return code;
    std::memcpy(data, mapped, bytes);
    return api().EnqueueUnmapMemObject(queue, buffer, mapped, 0, nullptr, nullptr);
  }

  /// Whether mapping is clearly faster in one `direction`, by the best time of each way.
  bool isFasterMapped(cl_int (Copy::*direction)(bool) const) const {
    using Clock = std::chrono::steady_clock;
    Clock::duration best[] = {Clock::duration::max(), Clock::duration::max()};
    for (int round = 0; round < trialRounds; ++round) {
      for (bool maps : {false, true}) {
        Clock::time_point start = Clock::now();
        cl_int code = (this->*direction)(maps);
        if (api().Finish(queue) != CL_SUCCESS || code != CL_SUCCESS)
          return false;
        best[maps] = std::min(best[maps], Clock::now() - start);
      }
    }
    return best[1] < clearWin * best[0];
  }

  cl_command_queue queue;
  cl_mem buffer;
  void *data;
  size_t bytes;
  cl_event *event;
};

} // namespace

cl_int Transfers::upload(cl_command_queue queue, cl_mem buffer, const void *data, size_t bytes,
                         cl_event *event) const {
  return Copy{queue, buffer, const_cast<void *>(data), bytes, event}.up(waysFor(bytes).mapsUploads);
}

cl_int Transfers::download(cl_command_queue queue, cl_mem buffer, void *data, size_t bytes,
                           cl_event *event) const {
  return Copy{queue, buffer, data, bytes, event}.down(waysFor(bytes).mapsDownloads);
}

Transfers::Ways Transfers::waysFor(size_t bytes) const {
  if (bytes < leastMappedBytes)
    return {};
  std::lock_guard lock(mutex);
  if (!measured)
    measured = measure();
  return *measured;
}

Transfers::Ways Transfers::measure() const {
  std::string data(std::min(trialBytes, connection.device.maxBufferBytes), '\0');
  Memory buffer = connection.allocateTensor(data.size(), "a trial copy");
  Copy trial{connection.copies.get(), buffer.get(), data.data(), data.size(), nullptr};
  return {trial.isFasterMapped(&Copy::up), trial.isFasterMapped(&Copy::down)};
}

} // namespace tenon::runtime::opencl
