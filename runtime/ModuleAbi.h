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
/// `arguments` holds the tensors' addresses, and then any open sizes as `intptr_t`.
typedef int32_t (*TenonKernel)(void *const *arguments, intptr_t begin, intptr_t end, void *scratch);

/// How a module's steps are run. A host embeds this as the first member of its own state.
typedef struct TenonHost {
  /// Runs all `tasks` of `kernel`, of which there may be none, and returns nonzero if any failed.
  /// `step` indexes the variant's kernels in the manifest. A single task is too small to wake a
  /// thread for. On OpenCL, `kernel` is null and a task is a work-group.
  int32_t (*launch)(struct TenonHost *host, int32_t step, TenonKernel kernel,
                    void *const *arguments, intptr_t tasks);
} TenonHost;

/// What a program whose sizes are open asks of its caller. The caller embeds this as the first
/// member of its own state. A function that fails notes why, and the run ends with TENON_REFUSED.
typedef struct TenonMemory {
  /// The memory for an output of `shape`, or null on failure. It is asked for once in each run,
  /// before any step is launched if the inputs' shapes decide it. An empty output needs any address
  /// but null.
  void *(*output)(struct TenonMemory *memory, int32_t output, const int64_t *shape);

  /// Makes arena number `arena` hold at least `bytes`, aligned to 64, and gives its start, or null
  /// on failure. Its first `kept` bytes stay as they were, but it may move.
  void *(*reserve)(struct TenonMemory *memory, int32_t arena, int64_t bytes, int64_t kept);

  /// Makes each thread's scratch hold at least `bytes`, and gives the calling thread's, or null.
  void *(*reserve_scratch)(struct TenonMemory *memory, int64_t bytes);

  /// Waits for all earlier launches, and reads the unsigned integer of 1 or 8 `bytes` at a device's
  /// `address`. Returns nonzero on failure. If this is null, the program reads the address itself.
  int32_t (*read)(struct TenonMemory *memory, const void *address, int32_t bytes, int64_t *value);

  /// The value, the least and the most of a check that failed, for its message.
  int64_t failed[3];

  /// For a module that requires "state": as `output`, but the memory already holds what the tied
  /// input does. Of that, the run overwrites at most the bytes from `begin` to `end`.
  void *(*update)(struct TenonMemory *memory, int32_t output, const int64_t *shape, int64_t begin,
                  int64_t end);
} TenonMemory;

/// The statuses of a run that are not the model's fault.
enum { TENON_CANCELLED = -1, TENON_REFUSED = -2 };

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

  // A module that requires "open_sizes" uses these, in place of `outputs`, `arena` and `scratch`.
  const int64_t *const *shapes; ///< of the inputs, whose ranks and fixed extents are checked
  TenonMemory *memory;
  const volatile int32_t *cancel; ///< if not null, each loop ends the run once this is not 0
  int32_t (*should_stop)(TenonMemory *memory); ///< likewise, once this returns nonzero
} TenonCall;

/// Runs one variant's host program. Returns 0; or 1 + the step that failed; or after those, 1 + the
/// number of steps + the variant's check that failed; or one of the negative statuses.
typedef int32_t TenonEntry(const TenonCall *call);

#ifdef __cplusplus
}
#endif

#endif
