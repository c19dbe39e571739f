// The header of every statically linked model starts with a copy of this. It is C99 and C++, for
// GCC and Clang. A model's interface follows it.
#ifndef TENON_STATIC_1
#define TENON_STATIC_1

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/// What a run returns. A positive status says which of the model's checks an input failed.
enum { TENON_STATIC_OK = 0, TENON_STATIC_BAD_ARGUMENT = -1, TENON_STATIC_UNSUPPORTED_CPU = -2 };

/// The host's own threads.
typedef struct TenonStaticThreads {
  /// The most tasks that a step is shared among. The workspace must be sized for as many.
  int32_t count;
  /// Calls task(closure, index) once for each index below `count`, on any threads and in any order,
  /// and returns when all calls have. No task waits for another.
  void (*parallel_for)(void *user, int32_t count, void (*task)(void *closure, int32_t index),
                       void *closure);
  void *user;
} TenonStaticThreads;

// The rest of this part is not for calling.

typedef int32_t TenonStaticKernel(void *const *arguments, intptr_t begin, intptr_t end,
                                  void *scratch);

typedef struct TenonStaticHost {
  int32_t (*launch)(struct TenonStaticHost *host, int32_t step, TenonStaticKernel *kernel,
                    void *const *arguments, intptr_t tiles);
  const TenonStaticThreads *threads;
  char *scratch;
  size_t scratch_bytes;
  TenonStaticKernel *kernel;
  void *const *arguments;
  intptr_t tiles, next;
  int32_t failed;
} TenonStaticHost;

typedef int32_t TenonStaticEntry(const void *const *inputs, void *const *outputs,
                                 const void *weights, void *arena, void *scratch,
                                 TenonStaticHost *host);

typedef struct TenonStaticVariant {
  TenonStaticEntry *entry;
  const void *weights;
  size_t arena_bytes, scratch_bytes;
  int32_t first_step; ///< counted over all variants, so that a status names one check
} TenonStaticVariant;

// Kernels round to nearest, trap nothing, and take denormal numbers as zero.
#if defined(__x86_64__)
static inline uint64_t tenon_static_enter(void) {
  uint32_t saved = __builtin_ia32_stmxcsr();
  __builtin_ia32_ldmxcsr(0x9fc0 | (saved & 0x3f));
  return saved;
}
static inline void tenon_static_leave(uint64_t saved) { __builtin_ia32_ldmxcsr((uint32_t)saved); }
#else
static inline void tenon_static_leave(uint64_t saved) {
  __asm__ volatile("msr fpcr, %0" : : "r"(saved) : "memory");
}
static inline uint64_t tenon_static_enter(void) {
  uint64_t saved;
  __asm__ volatile("mrs %0, fpcr" : "=r"(saved));
  tenon_static_leave(1 << 24);
  return saved;
}
#endif

static inline void tenon_static_task(void *closure, int32_t index) {
  TenonStaticHost *host = (TenonStaticHost *)closure;
  char *scratch = host->scratch + (size_t)index * host->scratch_bytes;
  uint64_t mode = tenon_static_enter();
  intptr_t tile;
  while ((tile = __atomic_fetch_add(&host->next, 1, __ATOMIC_RELAXED)) < host->tiles)
    if (host->kernel(host->arguments, tile, tile + 1, scratch))
      __atomic_store_n(&host->failed, 1, __ATOMIC_RELAXED);
  tenon_static_leave(mode);
}

static inline int32_t tenon_static_launch(TenonStaticHost *host, int32_t step,
                                          TenonStaticKernel *kernel, void *const *arguments,
                                          intptr_t tiles) {
  const TenonStaticThreads *threads = host->threads;
  (void)step;
  if (tiles == 1)
    return kernel(arguments, 0, 1, host->scratch);
  host->kernel = kernel;
  host->arguments = arguments;
  host->tiles = tiles;
  host->next = 0;
  threads->parallel_for(threads->user, tiles < threads->count ? (int32_t)tiles : threads->count,
                        tenon_static_task, host);
  return host->failed;
}

static inline int tenon_static_run(const TenonStaticVariant *variant, const void *const *inputs,
                                   void *const *outputs, void *workspace,
                                   const TenonStaticThreads *threads) {
  if (!workspace || (threads && (threads->count < 1 || !threads->parallel_for)))
    return TENON_STATIC_BAD_ARGUMENT;
  char *arena = (char *)workspace + (0 - (uintptr_t)workspace) % 64;
  char *scratch = arena + variant->arena_bytes;
  TenonStaticHost host = {
      tenon_static_launch, threads, scratch, variant->scratch_bytes, NULL, NULL, 0, 0, 0};
  uint64_t mode = tenon_static_enter();
  int32_t status = variant->entry(inputs, outputs, variant->weights, arena, scratch,
                                  threads && threads->count > 1 ? &host : NULL);
  tenon_static_leave(mode);
  return status ? variant->first_step + status : 0;
}

#ifdef __cplusplus
}
#endif

#endif
