// What the hand-written modules in Kernels.c expect.
#pragma once

#include <stdint.h>

/// Every module's weights start with this.
typedef struct Settings {
  int32_t count; ///< elements, or the steps of `hook`
  int32_t tasks;
  float factor;
} Settings;

enum { TableOffset = 256, TableSize = 8, ScratchBytes = 256 };
enum { LongestReversed = 100000, MostCounted = 1000000 };

/// The module `hook` takes a pointer to one of these, and calls it for each task.
typedef struct Hook {
  int32_t (*call)(const struct Hook *hook, int32_t step, intptr_t task, void *scratch);
} Hook;
