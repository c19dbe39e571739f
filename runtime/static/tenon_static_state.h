// Follows tenon_static_open.h in the header of a model with state.
#ifndef TENON_STATIC_STATE_1
#define TENON_STATIC_STATE_1

#ifdef __cplusplus
extern "C" {
#endif

/// A tensor would outgrow the room that the state was given.
enum { TENON_STATIC_STATE_FULL = -6 };

typedef struct TenonStaticStatePort {
  TenonStaticPort port;
  int32_t outer_axis, grows, is_constant, has_initial_shape;
  /// The extents in a new state. That of `axis` of `input` is -1 - (input * MAX_RANK + axis).
  int64_t initial[TENON_STATIC_MAX_RANK];
} TenonStaticStatePort;

typedef struct TenonStaticStateTensor {
  char *data; ///< with the port's `outer_axis` outermost
  size_t capacity;
  int32_t is_set;
  int64_t shape[TENON_STATIC_MAX_RANK];

  // Of the run that is under way. Its workspace holds a whole next value, or what was overwritten.
  int32_t is_changed;
  int64_t next_shape[TENON_STATIC_MAX_RANK];
  const char *next, *saved;
  size_t saved_at, saved_bytes;
} TenonStaticStateTensor;

/// What a model keeps between runs, in memory of the caller's. The model's `state_init` sets it up.
/// A run that fails leaves it as it was, and a second run at the same time is refused.
typedef struct TenonStaticState {
  const void *model;
  const TenonStaticStatePort *ports;
  TenonStaticStateTensor *tensors;
  int32_t count, is_in_use;
} TenonStaticState;

static inline size_t tenon_static_bytes(const TenonStaticPort *port, const int64_t *shape) {
  size_t bytes = (size_t)port->element_bytes;
  for (int32_t axis = 0; axis < port->rank; ++axis)
    bytes = tenon_static_product(bytes, (uint64_t)shape[axis]);
  return bytes;
}

static inline int tenon_static_admits(const TenonStaticPort *port, const int64_t *shape) {
  for (int32_t axis = 0; axis < port->rank; ++axis)
    if (port->shape[axis] < 0 ? shape[axis] < 0 : shape[axis] != port->shape[axis])
      return 0;
  return 1;
}

static inline void tenon_static_copy_shape(int64_t *to, const int64_t *from, int32_t rank) {
  for (int32_t axis = 0; axis < rank; ++axis)
    to[axis] = from[axis];
}

/// Copies between row-major order and the state's own.
static inline void tenon_static_transpose(const TenonStaticStatePort *port, const int64_t *shape,
                                          const char *from, char *to, int to_state) {
  size_t bytes = tenon_static_bytes(&port->port, shape), before = 1;
  size_t along = port->port.rank ? (size_t)shape[port->outer_axis] : 1;
  for (int32_t axis = 0; axis < port->outer_axis; ++axis)
    before *= (size_t)shape[axis];
  size_t rows = to_state ? before : along, columns = to_state ? along : before;
  for (size_t row = 0; bytes && row < rows; ++row)
    for (size_t column = 0, run = bytes / rows / columns; column < columns; ++column)
      __builtin_memcpy(to + (column * rows + row) * run, from + (row * columns + column) * run,
                       run);
}

/// Makes it as a new one, but for the tensors that no run changes.
static inline void tenon_static_state_reset(TenonStaticState *state) {
  for (int32_t index = 0; index < state->count; ++index)
    state->tensors[index].is_set &= state->ports[index].is_constant;
}

/// The extent of the axis that grows, or 0 if none does.
static inline int64_t tenon_static_state_length(const TenonStaticState *state) {
  int64_t longest = 0;
  for (int32_t index = 0; index < state->count; ++index) {
    int64_t extent = state->tensors[index].shape[state->ports[index].outer_axis];
    if (state->ports[index].grows && state->tensors[index].is_set && extent > longest)
      longest = extent;
  }
  return longest;
}

/// Cuts each tensor that grows back to `length`. Returns 0, or TENON_STATIC_BAD_ARGUMENT.
static inline int tenon_static_state_truncate(TenonStaticState *state, int64_t length) {
  if (length < 0 || length > tenon_static_state_length(state))
    return TENON_STATIC_BAD_ARGUMENT;
  for (int32_t index = 0; index < state->count; ++index) {
    int64_t *extent = &state->tensors[index].shape[state->ports[index].outer_axis];
    if (state->ports[index].grows && *extent > length)
      *extent = length;
  }
  return TENON_STATIC_OK;
}

/// Copies a tensor in. Returns 0, or else changes nothing.
static inline int tenon_static_state_write(TenonStaticState *state, int32_t index,
                                           const TenonStaticTensor *given) {
  if (index < 0 || index >= state->count)
    return TENON_STATIC_BAD_ARGUMENT;
  const TenonStaticStatePort *port = &state->ports[index];
  TenonStaticStateTensor *tensor = &state->tensors[index];
  if (!tenon_static_admits(&port->port, given->shape))
    return TENON_STATIC_BAD_SHAPE;
  if (tenon_static_bytes(&port->port, given->shape) > tensor->capacity)
    return TENON_STATIC_STATE_FULL;
  tenon_static_copy_shape(tensor->shape, given->shape, port->port.rank);
  tenon_static_transpose(port, tensor->shape, (const char *)given->data, tensor->data, 1);
  tensor->is_set = 1;
  // What a run prepared from the constant tensors is itself constant, but starts as zeros.
  for (int32_t other = 0; port->is_constant && other < state->count; ++other)
    if (state->ports[other].is_constant && state->ports[other].has_initial_shape)
      state->tensors[other].is_set = 0;
  return TENON_STATIC_OK;
}

/// Gives a tensor's `shape`, and unless `data` is null, its elements in row-major order. Returns
/// TENON_STATIC_BAD_ARGUMENT for one that was neither written nor used by a run.
static inline int tenon_static_state_read(const TenonStaticState *state, int32_t index,
                                          int64_t *shape, void *data) {
  if (index < 0 || index >= state->count || !state->tensors[index].is_set)
    return TENON_STATIC_BAD_ARGUMENT;
  tenon_static_copy_shape(shape, state->tensors[index].shape, state->ports[index].port.rank);
  if (data)
    tenon_static_transpose(&state->ports[index], shape, state->tensors[index].data, (char *)data,
                           0);
  return TENON_STATIC_OK;
}

/// Gives `to`, another state of the same model, the tensors of `from`. Returns 0, or else changes
/// nothing.
static inline int tenon_static_state_copy(TenonStaticState *to, const TenonStaticState *from) {
  if (to->model != from->model || to->tensors == from->tensors)
    return TENON_STATIC_BAD_ARGUMENT;
  for (int pass = 0; pass < 2; ++pass) { // the first only checks
    for (int32_t index = 0; index < from->count; ++index) {
      const TenonStaticStateTensor *source = &from->tensors[index];
      TenonStaticStateTensor *copy = &to->tensors[index];
      size_t bytes =
          source->is_set ? tenon_static_bytes(&from->ports[index].port, source->shape) : 0;
      if (bytes > copy->capacity)
        return TENON_STATIC_STATE_FULL;
      if (pass == 0)
        continue;
      __builtin_memcpy(copy->data, source->data, bytes);
      tenon_static_copy_shape(copy->shape, source->shape, TENON_STATIC_MAX_RANK);
      copy->is_set = source->is_set;
    }
  }
  return TENON_STATIC_OK;
}

// The rest of this part is not for calling.

/// `state` has its model, its ports and their count. `batched` has a bit for each axis of each
/// port whose extent is the batch's.
static inline size_t tenon_static_state_init(TenonStaticState *state, const uint32_t *batched,
                                             void *memory, int64_t batch, int64_t length) {
  char *start = memory ? (char *)memory + (0 - (uintptr_t)memory) % 64 : NULL;
  size_t used = (sizeof(TenonStaticStateTensor) * (size_t)state->count + 63) / 64 * 64;
  state->tensors = (TenonStaticStateTensor *)(void *)start;
  state->is_in_use = 0;
  length = length < 1 ? 1 : length;
  if (start)
    __builtin_memset(start, 0, used);
  for (int32_t index = 0; index < state->count; ++index) {
    const TenonStaticPort *port = &state->ports[index].port;
    int64_t most[TENON_STATIC_MAX_RANK];
    for (int32_t axis = 0; axis < port->rank; ++axis)
      most[axis] = port->shape[axis] >= 0       ? port->shape[axis]
                   : batched[index] >> axis & 1 ? batch
                                                : length;
    size_t bytes = tenon_static_bytes(port, most);
    if (start) {
      state->tensors[index].data = start + used;
      state->tensors[index].capacity = bytes;
    }
    used = tenon_static_product(used + (bytes + 63) / 64 * 64, 1);
  }
  return used + 64;
}

/// Takes the place of a variant in a run, and serves the requests of its program for the state.
typedef struct TenonStaticStateRun {
  TenonStaticOpenVariant variant;
  TenonEntry *entry;
  TenonStaticState *state;
  TenonStaticTables tables;
  int32_t status; ///< of a failure that is the state's
  const char *message;
} TenonStaticStateRun;

static inline TenonStaticStateRun *tenon_static_state_run(TenonMemory *memory) {
  return (TenonStaticStateRun *)(uintptr_t)((TenonStaticRun *)memory)->variant;
}

/// Notes the failure if `shape` does not suit tensor `index`.
static inline int tenon_static_fits(TenonStaticStateRun *run, int32_t index, const int64_t *shape) {
  const TenonStaticPort *port = &run->state->ports[index].port;
  if (!tenon_static_admits(port, shape)) {
    run->status = TENON_STATIC_BAD_SHAPE;
    run->message = port->mismatch;
  } else if (tenon_static_bytes(port, shape) > run->state->tensors[index].capacity) {
    run->status = TENON_STATIC_STATE_FULL;
    run->message = "the state is full: it was set up for a smaller batch or length";
  }
  return !run->status;
}

static inline TenonStaticStateTensor *tenon_static_change(TenonMemory *memory, int32_t output,
                                                          const int64_t *shape, size_t *old_bytes) {
  TenonStaticStateRun *run = tenon_static_state_run(memory);
  int32_t index = output - run->variant.output_count;
  const TenonStaticPort *port = &run->state->ports[index].port;
  TenonStaticStateTensor *tensor = &run->state->tensors[index];
  if (!tenon_static_fits(run, index, shape))
    return NULL;
  tenon_static_copy_shape(tensor->next_shape, shape, port->rank);
  tensor->is_changed = 1;
  *old_bytes = tenon_static_bytes(port, tensor->shape);
  return tensor;
}

static inline void *tenon_static_replace(TenonMemory *memory, int32_t output,
                                         const int64_t *shape) {
  TenonStaticRun *workspace = (TenonStaticRun *)memory;
  TenonStaticStateRun *run = tenon_static_state_run(memory);
  int32_t index = output - run->variant.output_count;
  if (index < 0)
    return tenon_static_output(memory, output, shape);
  size_t old_bytes, bytes = tenon_static_bytes(&run->state->ports[index].port, shape);
  TenonStaticStateTensor *tensor = tenon_static_change(memory, output, shape, &old_bytes);
  if (!tensor)
    return NULL;
  char *next = tenon_static_address(workspace, tenon_static_take(workspace, bytes));
  tensor->next = next;
  return next;
}

static inline void *tenon_static_update(TenonMemory *memory, int32_t output, const int64_t *shape,
                                        int64_t begin, int64_t end) {
  TenonStaticRun *workspace = (TenonStaticRun *)memory;
  size_t old_bytes;
  TenonStaticStateTensor *tensor = tenon_static_change(memory, output, shape, &old_bytes);
  if (!tensor)
    return NULL;
  end = end < (int64_t)old_bytes ? end : (int64_t)old_bytes;
  if (begin >= 0 && begin < end) {
    tensor->saved_at = (size_t)begin;
    tensor->saved_bytes = (size_t)(end - begin);
    char *saved =
        tenon_static_address(workspace, tenon_static_take(workspace, tensor->saved_bytes));
    if (workspace->used <= workspace->room)
      tensor->saved = (char *)__builtin_memcpy(saved, tensor->data + begin, tensor->saved_bytes);
  }
  return tensor->data;
}

/// Makes zeros of a tensor that is not set, with the sizes that the run's inputs give it.
static inline int tenon_static_fill(TenonStaticStateRun *run, int32_t index) {
  const TenonStaticStatePort *port = &run->state->ports[index];
  TenonStaticStateTensor *tensor = &run->state->tensors[index];
  if (!port->has_initial_shape) {
    run->status = TENON_STATIC_BAD_ARGUMENT;
    run->message = "a tensor of the state has no value yet: write it first";
    return 0;
  }
  for (int32_t axis = 0; axis < port->port.rank; ++axis) {
    int64_t source = -1 - port->initial[axis];
    tensor->shape[axis] =
        source < 0
            ? port->initial[axis]
            : run->tables.shapes[source / TENON_STATIC_MAX_RANK][source % TENON_STATIC_MAX_RANK];
  }
  if (!tenon_static_fits(run, index, tensor->shape))
    return 0;
  __builtin_memset(tensor->data, 0, tenon_static_bytes(&port->port, tensor->shape));
  return 1;
}

static inline void tenon_static_settle(const TenonStaticPort *port, TenonStaticStateTensor *tensor,
                                       int succeeded) {
  if (succeeded && tensor->is_changed)
    tenon_static_copy_shape(tensor->shape, tensor->next_shape, port->rank);
  if (succeeded && tensor->next)
    __builtin_memcpy(tensor->data, tensor->next, tenon_static_bytes(port, tensor->shape));
  if (!succeeded && tensor->saved)
    __builtin_memcpy(tensor->data + tensor->saved_at, tensor->saved, tensor->saved_bytes);
  tensor->is_set |= succeeded;
  tensor->is_changed = 0;
  tensor->next = tensor->saved = NULL;
}

static inline int32_t tenon_static_call_entry(const TenonCall *call) {
  TenonStaticRun *workspace = (TenonStaticRun *)call->memory;
  TenonStaticStateRun *run = tenon_static_state_run(call->memory);
  TenonStaticState *state = run->state;
  const void **inputs = run->tables.inputs + run->variant.input_count;
  const int64_t **shapes = run->tables.shapes + run->variant.input_count;
  inputs[state->count] = inputs[0]; // the seed comes last
  shapes[state->count] = shapes[0];
  for (int32_t index = 0; index < state->count; ++index) {
    if (!state->tensors[index].is_set && !tenon_static_fill(run, index))
      return TENON_CANCELLED;
    inputs[index] = state->tensors[index].data;
    shapes[index] = state->tensors[index].shape;
  }
  call->memory->output = tenon_static_replace;
  call->memory->update = tenon_static_update;
  tenon_static_take(workspace, 0); // so that nothing is launched without a workspace
  int32_t status = run->entry(call);
  for (int32_t index = 0; index < state->count; ++index)
    tenon_static_settle(&state->ports[index].port, &state->tensors[index],
                        !status && workspace->used <= workspace->room);
  return run->status ? TENON_CANCELLED : status; // which the state's own status then replaces
}

static inline int tenon_static_call_with_state(const TenonStaticOpenVariant *variant,
                                               const void *weights, TenonStaticTables tables,
                                               const TenonStaticTensor *inputs,
                                               TenonStaticTensor *outputs, TenonStaticState *state,
                                               TenonStaticContext *context) {
  if (!state || state->model != weights || !state->tensors)
    return tenon_static_fail(context, TENON_STATIC_BAD_ARGUMENT,
                             "the state was not set up for this model", NULL);
  if (__atomic_exchange_n(&state->is_in_use, 1, __ATOMIC_ACQUIRE))
    return tenon_static_fail(context, TENON_STATIC_BAD_ARGUMENT,
                             "the state is in use by another run", NULL);
  TenonStaticStateRun run = {*variant, variant->entry, state, tables, 0, NULL};
  run.variant.entry = tenon_static_call_entry;
  int status = tenon_static_call_open(&run.variant, weights, tables, inputs, outputs, context);
  __atomic_store_n(&state->is_in_use, 0, __ATOMIC_RELEASE);
  return run.status ? tenon_static_fail(context, run.status, run.message, NULL) : status;
}

#ifdef __cplusplus
}
#endif

#endif
