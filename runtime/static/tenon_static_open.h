// Follows tenon_static.h in the header of a model with open sizes, state or random numbers.
#ifndef TENON_STATIC_OPEN_1
#define TENON_STATIC_OPEN_1

#ifdef __cplusplus
extern "C" {
#endif

/// More that a run may return.
enum { TENON_STATIC_NO_ROOM = -3, TENON_STATIC_CANCELLED = -4, TENON_STATIC_BAD_SHAPE = -5 };

enum { TENON_STATIC_MAX_RANK = 16 };

/// Row-major, and aligned to its element. The model's header gives its type and rank.
typedef struct TenonStaticTensor {
  const void *data;
  int64_t shape[TENON_STATIC_MAX_RANK];
} TenonStaticTensor;

/// Serves one run at a time. Zero it, and set what you need.
typedef struct TenonStaticContext {
  /// At any alignment. It holds the outputs too, so no input may lie in it.
  void *workspace;
  size_t workspace_bytes;
  const TenonStaticThreads *threads; ///< if null, a run stays on the caller's thread
  /// Random numbers follow from these two. Each run that succeeds adds 1 to `runs`.
  uint64_t seed, runs;
  /// While this is not 0, a run ends in its next turn of a loop.
  volatile int32_t cancel;

  /// Set by a run: how much of the workspace it used. With TENON_STATIC_NO_ROOM, how much it needs;
  /// or if sizes come from data, how much it needs to get further.
  size_t needed_bytes;
  char message[256]; ///< set by a run that fails
} TenonStaticContext;

// The rest of this part is not for calling.

typedef struct TenonStaticPort {
  const char *mismatch; ///< the message for an input of the wrong shape
  int32_t element_bytes, rank;
  int64_t shape[TENON_STATIC_MAX_RANK]; ///< -1 where it is open
} TenonStaticPort;

typedef struct TenonStaticOpenVariant {
  TenonEntry *entry;
  int32_t is_open, input_count, output_count;
  const TenonStaticPort *ports; ///< the inputs, then the outputs
  /// The scratch of one thread, then each arena: the size if fixed, or else the bound or 0.
  const uint64_t *bytes;
  /// By status, from 1. The bytes 1, 2 and 3 stand for the numbers of a failed check.
  const char *const *messages;
} TenonStaticOpenVariant;

typedef struct TenonStaticBlock {
  size_t offset, bytes;
} TenonStaticBlock;

/// Hands out the workspace from its start. Once that is used up, it only counts, and the run ends
/// before it touches anything. So a run without a workspace finds sizes and shapes.
typedef struct TenonStaticRun {
  TenonMemory memory;
  TenonStaticPool pool;
  const TenonStaticOpenVariant *variant;
  TenonStaticTensor *outputs;
  TenonStaticBlock *blocks; ///< the scratch, then each arena
  char *start;
  size_t room, used;
} TenonStaticRun;

/// Sizes stop here, so that their sums cannot overflow.
#define TENON_STATIC_TOO_LARGE (SIZE_MAX / 8)

static inline size_t tenon_static_product(size_t left, uint64_t right) {
  size_t product;
  return __builtin_mul_overflow(left, right, &product) || product > TENON_STATIC_TOO_LARGE
             ? TENON_STATIC_TOO_LARGE
             : product;
}

static inline TenonStaticBlock tenon_static_take(TenonStaticRun *run, size_t bytes) {
  TenonStaticBlock block = {run->used, bytes / 64 * 64 + 64};
  run->used = tenon_static_product(run->used + block.bytes, 1);
  return block;
}

static inline char *tenon_static_address(TenonStaticRun *run, TenonStaticBlock block) {
  return run->used <= run->room ? run->start + block.offset : (char *)run;
}

static inline void *tenon_static_output(TenonMemory *memory, int32_t index, const int64_t *shape) {
  TenonStaticRun *run = (TenonStaticRun *)memory;
  const TenonStaticPort *port = &run->variant->ports[run->variant->input_count + index];
  size_t bytes = (size_t)port->element_bytes;
  for (int32_t axis = 0; axis < port->rank; ++axis) {
    run->outputs[index].shape[axis] = shape[axis];
    bytes = tenon_static_product(bytes, (uint64_t)shape[axis]);
  }
  char *data = tenon_static_address(run, tenon_static_take(run, bytes));
  run->outputs[index].data = run->used <= run->room ? data : NULL;
  return data;
}

/// A block that grows moves to the end, with its bound or with room to spare, so it moves seldom.
static inline char *tenon_static_grow(TenonStaticRun *run, int32_t number, size_t bytes,
                                      size_t bound, size_t kept) {
  TenonStaticBlock old = run->blocks[number];
  if (!old.bytes || bytes > old.bytes) {
    run->blocks[number] = tenon_static_take(run, !old.bytes ? bytes : bound ? bound : 2 * bytes);
    if (kept && run->used <= run->room)
      __builtin_memcpy(run->start + run->blocks[number].offset, run->start + old.offset, kept);
  }
  return tenon_static_address(run, run->blocks[number]);
}

static inline void *tenon_static_reserve(TenonMemory *memory, int32_t arena, int64_t bytes,
                                         int64_t kept) {
  TenonStaticRun *run = (TenonStaticRun *)memory;
  return tenon_static_grow(run, arena + 1, tenon_static_product(1, (uint64_t)bytes),
                           tenon_static_product(1, run->variant->bytes[arena + 1]), (size_t)kept);
}

static inline void *tenon_static_reserve_scratch(TenonMemory *memory, int64_t bytes) {
  TenonStaticRun *run = (TenonStaticRun *)memory;
  TenonStaticPool *pool = &run->pool;
  size_t threads = pool->threads ? (size_t)pool->threads->count : 1;
  size_t stride = (tenon_static_product(1, (uint64_t)bytes) + 63) / 64 * 64;
  if (stride > pool->scratch_bytes)
    pool->scratch_bytes = stride;
  return pool->scratch =
             tenon_static_grow(run, 0, tenon_static_product(threads, pool->scratch_bytes),
                               tenon_static_product(threads, run->variant->bytes[0]), 0);
}

static inline int32_t tenon_static_read(TenonMemory *memory, const void *address, int32_t bytes,
                                        int64_t *value) {
  TenonStaticRun *run = (TenonStaticRun *)memory;
  if (!run->start && !run->used) // a run without a workspace reads no input: it is out of room
    tenon_static_take(run, 0);
  if (run->used > run->room)
    return 1;
  *value = bytes == 1 ? *(const uint8_t *)address : *(const int64_t *)address;
  return 0;
}

static inline int32_t tenon_static_launch_step(TenonHost *host, int32_t step, TenonKernel kernel,
                                               void *const *arguments, intptr_t tasks) {
  TenonStaticRun *run = (TenonStaticRun *)(void *)((char *)host - offsetof(TenonStaticRun, pool));
  if (run->used > run->room)
    return 1;
  if (!run->pool.threads || run->pool.threads->count == 1)
    return kernel(arguments, 0, tasks, run->pool.scratch);
  return tenon_static_share(host, step, kernel, arguments, tasks);
}

static inline char *tenon_static_print(char *to, int64_t number) {
  uint64_t rest = number < 0 ? 0 - (uint64_t)number : (uint64_t)number, unit = 1;
  if (number < 0)
    *to++ = '-';
  while (rest / unit >= 10)
    unit *= 10;
  for (; unit; unit /= 10)
    *to++ = (char)('0' + rest / unit % 10);
  return to;
}

static inline int tenon_static_fail(TenonStaticContext *context, int status, const char *message,
                                    const int64_t *numbers) {
  char *to = context->message;
  const char *last = to + sizeof context->message - sizeof "-9223372036854775808";
  for (; *message && to < last; ++message) {
    if (numbers && *message >= 1 && *message <= 3)
      to = tenon_static_print(to, numbers[*message - 1]);
    else
      *to++ = *message;
  }
  *to = 0;
  return status;
}

/// The model's header gives these arrays: all are zero, and as long as its variants need.
typedef struct TenonStaticTables {
  const void **inputs;
  const int64_t **shapes;
  void **outputs;
  TenonStaticBlock *blocks;
} TenonStaticTables;

static inline int tenon_static_bind(const TenonStaticOpenVariant *variant, TenonStaticTables tables,
                                    const TenonStaticTensor *inputs, TenonStaticTensor *outputs,
                                    TenonStaticContext *context) {
  for (int32_t index = 0; index < variant->input_count; ++index) {
    const TenonStaticPort *port = &variant->ports[index];
    const int64_t *shape = tables.shapes[index] = inputs[index].shape;
    tables.inputs[index] = inputs[index].data;
    for (int32_t axis = 0; axis < port->rank; ++axis)
      if (port->shape[axis] < 0 ? shape[axis] < 0 : shape[axis] != port->shape[axis])
        return tenon_static_fail(context, TENON_STATIC_BAD_SHAPE, port->mismatch, NULL);
  }
  for (int32_t index = 0; index < variant->output_count; ++index) {
    outputs[index].data = NULL;
    for (int32_t axis = 0; axis < TENON_STATIC_MAX_RANK; ++axis)
      outputs[index].shape[axis] = variant->ports[variant->input_count + index].shape[axis];
  }
  return TENON_STATIC_OK;
}

static inline int tenon_static_conclude(const TenonStaticRun *run, int32_t status,
                                        TenonStaticContext *context) {
  int64_t sizes[] = {(int64_t)context->workspace_bytes, (int64_t)run->used + 64, 0};
  context->needed_bytes = run->used + 64;
  if (run->used >= TENON_STATIC_TOO_LARGE)
    return tenon_static_fail(context, TENON_STATIC_BAD_SHAPE,
                             "the sizes are too large for any memory", NULL);
  if (run->used > run->room)
    return tenon_static_fail(context, TENON_STATIC_NO_ROOM,
                             "the workspace has \1 bytes, but the run needs at least \2", sizes);
  if (status == TENON_CANCELLED)
    return tenon_static_fail(context, TENON_STATIC_CANCELLED, "the run was cancelled", NULL);
  if (status)
    return tenon_static_fail(context, status, run->variant->messages[status - 1],
                             run->memory.failed);
  ++context->runs;
  return TENON_STATIC_OK;
}

static inline int tenon_static_call_open(const TenonStaticOpenVariant *variant, const void *weights,
                                         TenonStaticTables tables, const TenonStaticTensor *inputs,
                                         TenonStaticTensor *outputs, TenonStaticContext *context) {
  const TenonStaticThreads *threads = context->threads;
  if (threads && (threads->count < 1 || !threads->parallel_for))
    return tenon_static_fail(context, TENON_STATIC_BAD_ARGUMENT, "the threads are incomplete",
                             NULL);
  int32_t status = tenon_static_bind(variant, tables, inputs, outputs, context);
  if (status)
    return status;
  const uint64_t seed[] = {context->seed, context->runs};
  const int64_t seed_shape[] = {2};
  tables.inputs[variant->input_count] = seed;
  tables.shapes[variant->input_count] = seed_shape;

  TenonStaticRun run;
  __builtin_memset(&run, 0, sizeof run);
  run.memory.output = tenon_static_output;
  run.memory.reserve = tenon_static_reserve;
  run.memory.reserve_scratch = tenon_static_reserve_scratch;
  run.memory.read = tenon_static_read;
  run.pool.host.launch = tenon_static_launch_step;
  run.pool.threads = threads;
  run.variant = variant;
  run.outputs = outputs;
  run.blocks = tables.blocks;
  if (context->workspace && context->workspace_bytes >= 64) {
    run.start = (char *)context->workspace + (0 - (uintptr_t)context->workspace) % 64;
    run.room = context->workspace_bytes - 64;
  }
  TenonCall call = {sizeof call,    tables.inputs, tables.outputs, weights,          NULL, NULL,
                    &run.pool.host, tables.shapes, &run.memory,    &context->cancel, NULL};
  if (!variant->is_open) {
    for (int32_t index = 0; index < variant->output_count; ++index)
      tables.outputs[index] = tenon_static_output(&run.memory, index, outputs[index].shape);
    call.scratch = tenon_static_reserve_scratch(&run.memory, (int64_t)variant->bytes[0]);
    call.arena = tenon_static_reserve(&run.memory, 0, (int64_t)variant->bytes[1], 0);
  }
  TenonFloatControl saved = tenon_float_enter();
  status = variant->entry(&call);
  tenon_float_leave(saved);
  return tenon_static_conclude(&run, status, context);
}

#ifdef __cplusplus
}
#endif

#endif
