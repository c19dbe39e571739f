// The working memory of one run at a time on the CPU. It grows to the largest sizes that it has
// served, and pages that no run has needed stay untouched.
#pragma once

#include "runtime/MemoryBudget.h"
#include "runtime/file/Manifest.h"
#include "runtime/system/Pages.h"

namespace tenon::runtime {

class GrowingPages {
public:
  /// Makes room for `bytes` if the system can, so that growing to that size will allocate nothing.
  void reserve(size_t bytes);

  /// The first `kept` bytes stay as they were, but may move.
  char *growTo(size_t bytes, size_t kept, MemoryBudget &budget) {
    if (bytes > used || !pages.data()) [[unlikely]]
      grow(bytes, kept, budget);
    return pages.data();
  }
  char *data() const { return pages.data(); }

private:
  void grow(size_t bytes, size_t kept, MemoryBudget &budget);

  Pages pages;
  size_t used = 0;
};

/// Thread t's scratch is at t * stride.
struct Scratch {
  char *data = nullptr;
  size_t stride = 0;
};

class Workspace {
public:
  /// Allocates all that the manifest gives a size or a bound for.
  Workspace(std::span<const Variant *const> variants, int threads);

  char *growArena(size_t arena, size_t bytes, size_t kept, MemoryBudget &budget) {
    return arenas.at(arena).growTo(bytes, kept, budget);
  }
  char *startOfArena(size_t arena) const { return arenas[arena].data(); }
  char *growScratch(size_t bytes, MemoryBudget &budget);

  Pages fixedArena; ///< of a module that has no open sizes
  Scratch scratch;

private:
  size_t threads;
  std::vector<GrowingPages> arenas;
  Pages fixedScratch;
  GrowingPages openScratch;
};

} // namespace tenon::runtime
