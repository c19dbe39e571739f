// The header of every statically linked model starts with a copy of this. It is C99 and C++, for
// GCC and Clang. A model's interface follows it.
#ifndef TENON_STATIC_2
#define TENON_STATIC_2

#include "runtime/FloatControl.h"
#include "runtime/ModuleAbi.h"

#ifdef __cplusplus
extern "C" {
#endif

// The header of a library of format 1 may have defined these already.
#ifndef TENON_STATIC_1

/// What a run returns. A positive status says which of the model's checks an input failed.
enum { TENON_STATIC_OK = 0, TENON_STATIC_BAD_ARGUMENT = -1, TENON_STATIC_UNSUPPORTED_CPU = -2 };

/// The host's own threads.
typedef struct TenonStaticThreads {
  /// The most threads that a step is shared among. The workspace must be sized for as many.
  int32_t count;
  /// Calls task(closure, index) once for each index below `count`, on any threads and in any order,
  /// and returns when all calls have. No task waits for another.
  void (*parallel_for)(void *user, int32_t count, void (*task)(void *closure, int32_t index),
                       void *closure);
  void *user;
} TenonStaticThreads;

#endif

// The rest of this part is not for calling.

typedef struct TenonStaticProgram {
  TenonEntry *entry;
  const void *weights;
  size_t arena_bytes, scratch_bytes;
  int32_t first_step; ///< counted over all variants, so that a status names one check
} TenonStaticProgram;

/// Shares each launch among the host's threads.
typedef struct TenonStaticPool {
  TenonHost host;
  const TenonStaticThreads *threads;
  char *scratch;
  size_t scratch_bytes; ///< for each thread
  // The launch that is under way.
  TenonKernel kernel;
  void *const *arguments;
  intptr_t tasks, next;
  int32_t failed;
} TenonStaticPool;

static inline void tenon_static_work(void *closure, int32_t thread) {
  TenonStaticPool *pool = (TenonStaticPool *)closure;
  char *scratch = pool->scratch + (size_t)thread * pool->scratch_bytes;
  TenonFloatControl saved = tenon_float_enter();
  intptr_t task;
  while ((task = __atomic_fetch_add(&pool->next, 1, __ATOMIC_RELAXED)) < pool->tasks)
    if (pool->kernel(pool->arguments, task, task + 1, scratch))
      __atomic_store_n(&pool->failed, 1, __ATOMIC_RELAXED);
  tenon_float_leave(saved);
}

static inline int32_t tenon_static_share(TenonHost *host, int32_t step, TenonKernel kernel,
                                         void *const *arguments, intptr_t tasks) {
  TenonStaticPool *pool = (TenonStaticPool *)host;
  const TenonStaticThreads *threads = pool->threads;
  (void)step;
  if (tasks <= 1)
    return kernel(arguments, 0, tasks, pool->scratch);
  pool->kernel = kernel;
  pool->arguments = arguments;
  pool->tasks = tasks;
  pool->next = 0;
  threads->parallel_for(threads->user, tasks < threads->count ? (int32_t)tasks : threads->count,
                        tenon_static_work, pool);
  return pool->failed;
}

static inline int tenon_static_call(const TenonStaticProgram *program, const void *const *inputs,
                                    void *const *outputs, void *workspace,
                                    const TenonStaticThreads *threads) {
  if (!workspace || (threads && (threads->count < 1 || !threads->parallel_for)))
    return TENON_STATIC_BAD_ARGUMENT;
  char *arena = (char *)workspace + (0 - (uintptr_t)workspace) % 64;
  char *scratch = arena + program->arena_bytes;
  TenonStaticPool pool = {
      {tenon_static_share}, threads, scratch, program->scratch_bytes, NULL, NULL, 0, 0, 0};
  TenonHost *host = threads && threads->count > 1 ? &pool.host : NULL;
  TenonCall call = {sizeof call, inputs, outputs, program->weights, arena, scratch, host, NULL,
                    NULL,        NULL,   NULL};
  TenonFloatControl saved = tenon_float_enter();
  int32_t status = program->entry(&call);
  tenon_float_leave(saved);
  return status ? program->first_step + status : 0;
}

#ifdef __cplusplus
}
#endif

#endif
