#include "runtime/cpu/Workspace.h"

#include "runtime/Error.h"
#include "runtime/cpu/TaskShares.h"

#include <algorithm>
#include <cstring>

namespace tenon::runtime {

void GrowingPages::reserve(size_t bytes) try {
  if (!pages.data() || bytes > pages.size())
    pages = Pages::allocate(bytes, Pages::Use::Part);
} catch (const Error &) {
  // A bound may be far beyond any size in use.
}

void GrowingPages::grow(size_t bytes, size_t kept, MemoryBudget &budget) {
  bool moves = !pages.data() || bytes > pages.size();
  budget.claim(bytes - std::min(used, bytes) + (moves ? kept : 0));
  if (moves) {
    // Doubling keeps the copies of a value that grows in a loop linear in its size.
    Pages larger = Pages::allocate(std::max(bytes, 2 * pages.size()), Pages::Use::Part);
    std::copy_n(pages.data(), std::min(kept, used), larger.data());
    pages = std::move(larger);
  }
  used = bytes;
}

static size_t strideFor(size_t scratchBytes) {
  return roundUp(std::max<size_t>(scratchBytes, 1), cacheSpacing);
}

Workspace::Workspace(std::span<const Variant *const> variants, int threadCount)
    : threads(threadCount) {
  if (!variants.front()->isOpen) {
    auto largest = [&](size_t Variant::*field) {
      return std::ranges::max(variants, {}, field)->*field;
    };
    fixedArena = Pages::allocate(largest(&Variant::arenaBytes));
    size_t stride = strideFor(largest(&Variant::scratchBytes));
    fixedScratch = Pages::allocate(stride * threads);
    scratch = {fixedScratch.data(), stride};
    return;
  }
  for (const Variant *variant : variants) {
    arenas.resize(std::max(arenas.size(), variant->maxArenaBytes.size()));
    for (size_t arena = 0; arena < variant->maxArenaBytes.size(); ++arena)
      arenas[arena].reserve(variant->maxArenaBytes[arena]);
    openScratch.reserve(strideFor(variant->maxScratchBytes) * threads);
  }
  // The threads' scratches are told apart by their addresses, even if no step needs any.
  MemoryBudget budget;
  growScratch(0, budget);
}

char *Workspace::growScratch(size_t bytes, MemoryBudget &budget) {
  if (size_t stride = strideFor(bytes), total; stride > scratch.stride) [[unlikely]] {
    if (__builtin_mul_overflow(stride, threads, &total))
      total = SIZE_MAX / 2;
    scratch = {openScratch.growTo(total, 0, budget), stride};
  }
  return scratch.data;
}

} // namespace tenon::runtime
