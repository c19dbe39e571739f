// The code of the hand-written modules that TestModules.h describes.
#include "tests/runtime/Kernels.h"
#include "runtime/ModuleAbi.h"

static int32_t launch(const TenonCall *call, int32_t step, TenonKernel kernel,
                      void *const *arguments, intptr_t tasks) {
  int32_t failed = call->host ? call->host->launch(call->host, step, kernel, arguments, tasks)
                              : kernel(arguments, 0, tasks, call->scratch);
  return failed ? step + 1 : 0;
}

/// Goes backwards through its input, so that running it in place gives a wrong result.
static int32_t reverse(void *const *arguments, intptr_t begin, intptr_t end, void *scratch) {
  const Settings *settings = arguments[0];
  const float *from = arguments[1];
  float *to = arguments[2];
  if ((uintptr_t)from % sizeof(float) || (uintptr_t)to % sizeof(float) || (uintptr_t)scratch % 64)
    return 1;
  intptr_t count = settings->count, tasks = settings->tasks;
  for (intptr_t index = count * begin / tasks; index < count * end / tasks; ++index)
    to[index] = from[count - 1 - index] * settings->factor;
  return 0;
}

/// y = x * factor * factor, through the arena; z = x reversed * factor.
int32_t scale(const TenonCall *call) {
  void *weights = (void *)call->weights, *x = (void *)call->inputs[0];
  void *steps[3][3] = {{weights, x, call->arena},
                       {weights, call->arena, call->outputs[0]},
                       {weights, x, call->outputs[1]}};
  int32_t failed = 0;
  for (int32_t step = 0; step < 3 && !failed; ++step)
    failed = launch(call, step, reverse, steps[step], ((const Settings *)weights)->tasks);
  return failed;
}

static int32_t gather(void *const *arguments, intptr_t begin, intptr_t end, void *scratch) {
  const float *table = arguments[0];
  const int64_t *ids = arguments[1];
  float *to = arguments[2];
  for (intptr_t index = begin; index < end; ++index) {
    if (ids[index] < 0 || ids[index] >= TableSize)
      return 1;
    to[index] = table[ids[index]];
  }
  return 0;
}

static int32_t lookUp(const TenonCall *call, intptr_t count) {
  void *arguments[] = {(char *)call->weights + TableOffset, (void *)call->inputs[0],
                       call->outputs[0]};
  return launch(call, 0, gather, arguments, count);
}

int32_t lookup2(const TenonCall *call) { return lookUp(call, 2); }

int32_t lookup4(const TenonCall *call) { return lookUp(call, 4); }

int32_t nothing(const TenonCall *call) { return call->size != sizeof *call; }

static int32_t callHook(void *const *arguments, intptr_t begin, intptr_t end, void *scratch) {
  const Hook *target = arguments[0];
  int32_t failed = 0;
  for (intptr_t task = begin; task < end; ++task)
    failed |= target->call(target, *(const int32_t *)arguments[1], task, scratch);
  return failed;
}

int32_t hook(const TenonCall *call) {
  const Settings *settings = call->weights;
  int32_t failed = 0;
  for (int32_t step = 0; step < settings->count && !failed; ++step) {
    void *arguments[] = {*(void *const *)call->inputs[0], &step};
    failed = launch(call, step, callHook, arguments, settings->tasks);
  }
  return failed;
}

// What follows has open sizes. Each program's checks are numbered after its one step.

enum { StepFailed = 1, FirstCheckFailed };

static int32_t failCheck(const TenonCall *call, int32_t check, int64_t value, int64_t low,
                         int64_t high) {
  call->memory->failed[0] = value;
  call->memory->failed[1] = low;
  call->memory->failed[2] = high;
  return FirstCheckFailed + check;
}

/// A task copies one element to the other end, through its scratch, at an offset that grows.
static int32_t mirror(void *const *arguments, intptr_t begin, intptr_t end, void *scratch) {
  const float *from = arguments[0];
  float *to = arguments[1];
  intptr_t count = (intptr_t)arguments[2];
  for (intptr_t index = begin; index < end; ++index) {
    volatile float *staged = (float *)scratch + index;
    *staged = from[count - 1 - index];
    to[index] = *staged;
  }
  return 0;
}

/// y = x reversed, by way of three reversals.
int32_t reverseAny(const TenonCall *given) {
  TenonCall call = *given;
  TenonMemory *memory = call.memory;
  int64_t count = call.shapes[0][0];
  if (count > LongestReversed)
    return failCheck(&call, 0, count, 0, LongestReversed);
  void *y, *arena;
  if (!(y = memory->output(memory, 0, call.shapes[0])) ||
      !(arena = memory->reserve(memory, 0, count * 4, 0)) ||
      !(call.scratch = memory->reserve_scratch(memory, count * 4)))
    return TENON_REFUSED;
  void *size = (void *)count;
  void *steps[3][3] = {{(void *)call.inputs[0], y, size}, {y, arena, size}, {arena, y, size}};
  for (int32_t step = 0; step < 3; ++step)
    if (launch(&call, 0, mirror, steps[step], count))
      return StepFailed;
  return 0;
}

static int32_t store(void *const *arguments, intptr_t begin, intptr_t end, void *scratch) {
  *(int64_t *)arguments[0] = *(const int64_t *)arguments[1];
  return 0;
}

/// Gives the numbers below `end`, which a loop appends one by one, and the seed.
int32_t countUp(const TenonCall *call) {
  TenonMemory *memory = call->memory;
  int64_t two = 2, count = 0, *seed = memory->output(memory, 1, &two), *numbers = NULL;
  if (!seed || !memory->reserve(memory, 0, 0, 0))
    return TENON_REFUSED;
  for (int32_t word = 0; word < 2; ++word)
    seed[word] = ((const int64_t *)call->inputs[1])[word];

  int64_t end = *(const int64_t *)call->inputs[0];
  if (end > MostCounted)
    return memory->output(memory, 0, &end) ? StepFailed : TENON_REFUSED;
  for (; count != end; count += end > 0) {
    if ((call->cancel && *call->cancel) || (call->should_stop && call->should_stop(memory)))
      return TENON_CANCELLED;
    if (!(numbers = memory->reserve(memory, 0, 8 * count + 8, 8 * count)))
      return TENON_REFUSED;
    void *arguments[] = {numbers + count, &count};
    if (launch(call, 0, store, arguments, 1))
      return StepFailed;
  }
  volatile int64_t *result = memory->output(memory, 0, &count);
  for (int64_t index = 0; result && index < count; ++index)
    result[index] = numbers[index];
  return result ? 0 : TENON_REFUSED;
}

/// Appends x to the state's `history`, but for its first element, which it overwrites with the new
/// length. `total` adds up x. A negative element fails the run, after all that is written.
int32_t remember(const TenonCall *call) {
  TenonMemory *memory = call->memory;
  const int64_t *x = call->inputs[0], *oldTotal = call->inputs[2];
  int64_t count = call->shapes[0][0], past = call->shapes[1][0], length = past + count;
  volatile int64_t *history = memory->update(memory, 0, &length, 0, 8);
  int64_t *total = history ? memory->output(memory, 1, call->shapes[2]) : NULL;
  if (!total)
    return TENON_REFUSED;
  int32_t failed = 0;
  *total = *oldTotal;
  for (int64_t index = 0; index < count; ++index) {
    history[past + index] = x[index];
    *total += x[index];
    failed |= x[index] < 0;
  }
  history[0] = length;
  return failed ? StepFailed : 0;
}
