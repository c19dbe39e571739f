// Hands out the tasks of one launch at a time.
//
// Thread t owns the t-th contiguous share, so that the same rows stay in the same core's cache from
// step to step. It takes tasks from the front, and then from the back of the others' shares. The
// launch ends when its tasks are done, even if some threads never took part.
#pragma once

#include "runtime/ModuleAbi.h"
#include "runtime/system/Bell.h"

#include <optional>
#include <vector>

namespace tenon::runtime {

/// Neighbouring cache lines are fetched in pairs.
inline constexpr size_t cacheSpacing = 128;

struct Launch {
  TenonKernel kernel;
  void *const *arguments;
  intptr_t tasks;
  char *scratch; ///< thread t's is at t * scratchStride
  size_t scratchStride;
};

class TaskShares {
public:
  static constexpr intptr_t maxTasks = INT32_MAX;

  explicit TaskShares(int threads) : shares(threads) {}

  /// The previous launch must have finished.
  void publish(const Launch &launch);
  bool hasShare(int thread) const { return !shares[thread].range.load().empty(); }
  /// Runs tasks until none is left to take. It may be called at any time, however late.
  void work(int thread);
  /// Waits for the tasks that others have taken. Returns nonzero if any task failed.
  int32_t finish();

private:
  struct alignas(8) Range {
    uint32_t begin, end;
    bool empty() const { return begin == end; }
  };

  struct alignas(cacheSpacing) Share {
    std::atomic<Range> range{};
    std::optional<uint32_t> take(bool fromFront);
  };

  std::vector<Share> shares;
  alignas(cacheSpacing) Launch launch{}; ///< read only by a thread that holds a task
  alignas(cacheSpacing) std::atomic<intptr_t> unfinished = 0;
  std::atomic<int32_t> failed = 0;
  Bell finished;
};

} // namespace tenon::runtime
