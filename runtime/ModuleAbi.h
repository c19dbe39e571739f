// The contract between a module's code and whatever runs it. It is part of the module format:
// see docs/formats.md.
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/// Computes tiles [begin, end) of one step. Tiles are independent and may run on any thread, each
/// with `scratch` of its own. Returns 0, or 1 if the data failed one of the kernel's checks.
typedef int32_t (*TenonKernel)(void *const *arguments, intptr_t begin, intptr_t end, void *scratch);

/// How a module's steps are run. A host embeds this as the first member of its own state.
typedef struct TenonHost {
  /// Runs all `tiles` of `kernel`, and returns nonzero if any call did. `step` indexes the
  /// variant's kernels in the manifest. A step of one tile is too small to wake a thread for.
  int32_t (*launch)(struct TenonHost *host, int32_t step, TenonKernel kernel,
                    void *const *arguments, intptr_t tiles);
} TenonHost;

/// Runs one variant. Inputs and outputs are row-major, aligned to their element, and no output
/// overlaps another buffer. `weights`, `arena` and `scratch` are aligned to 64 bytes, and the last
/// two may hold anything. With a null `host`, every step runs on this thread with `scratch`.
/// Returns 0, or 1 + the step that failed.
typedef int32_t (*TenonEntry)(const void *const *inputs, void *const *outputs, const void *weights,
                              void *arena, void *scratch, TenonHost *host);

#ifdef __cplusplus
}
#endif
