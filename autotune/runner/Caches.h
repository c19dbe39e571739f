// Leaves the caches as a kernel finds them inside a model: its inputs near, and its weights as far
// away as the model's other weights have pushed them.
#pragma once

#include "runtime/cpu/Pool.h"

#include <span>

namespace tenon::autotune {

class Caches {
public:
  Caches(int threads, size_t coldBytes);

  /// False if the whole model fits in a core's own cache, so that nothing needs doing.
  bool needPreparing() const { return flushes_ || sweepBytes_ > 0; }

  void prepare(runtime::Pool::Session &session, std::span<const char> weights,
               std::span<const char> inputs);

private:
  void prepareShare(size_t thread) const;

  size_t threads_;
  std::span<const char> inputs_, weights_;
  bool flushes_ = false;  ///< the weights come from memory
  size_t sweepBytes_ = 0; ///< what each thread reads to push them out to the shared cache
  std::vector<char> evictionBuffer_;
};

} // namespace tenon::autotune
