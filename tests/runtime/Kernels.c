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
