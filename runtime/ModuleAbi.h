// The contract between a module's code and whatever runs it. It is part of the module format:
// see docs/formats.md. This is C99, and is copied into the header of every static library.
#ifndef TENON_MODULE_ABI_H
#define TENON_MODULE_ABI_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/// Computes tasks [begin, end) of one step. Tasks are independent and may run on any thread, each
/// with `scratch` of its own. Returns 0, or 1 if the data failed one of the kernel's checks.
typedef int32_t (*TenonKernel)(void *const *arguments, intptr_t begin, intptr_t end, void *scratch);

/// How a module's steps are run. A host embeds this as the first member of its own state.
typedef struct TenonHost {
  /// Runs all `tasks` of `kernel`, of which there may be none, and returns nonzero if any failed.
  /// `step` indexes the variant's kernels in the manifest. A single task is too small to wake a
  /// thread for. On OpenCL, `kernel` is null and a task is a work-group.
  int32_t (*launch)(struct TenonHost *host, int32_t step, TenonKernel kernel,
                    void *const *arguments, intptr_t tasks);
} TenonHost;

/// All that one run is given. Fields are as wide as a pointer, and are only ever added at the end.
typedef struct TenonCall {
  size_t size; ///< the caller's sizeof(TenonCall), which tells the code what fields there are
  /// Row-major, and aligned to their element. No output overlaps another buffer.
  const void *const *inputs;
  void *const *outputs;
  /// These three are aligned to 64 bytes. The arena and the scratch may hold anything.
  const void *weights;
  void *arena;
  void *scratch;
  TenonHost *host; ///< if null, every step runs on this thread, with `scratch`
} TenonCall;

/// Runs one variant's host program. Returns 0, or 1 + the step that failed.
typedef int32_t TenonEntry(const TenonCall *call);

#ifdef __cplusplus
}
#endif

#endif
