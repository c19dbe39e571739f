// The code of the hand-written modules that TestModules.h describes.
#include "tests/runtime/Kernels.h"
#include "runtime/ModuleAbi.h"

static int32_t launch(TenonHost *host, int32_t step, TenonKernel kernel, void *const *arguments,
                      intptr_t tiles, void *scratch) {
  int32_t failed = host ? host->launch(host, step, kernel, arguments, tiles)
                        : kernel(arguments, 0, tiles, scratch);
  return failed ? step + 1 : 0;
}

/// Goes backwards through its input, so that running it in place gives a wrong result.
static int32_t reverse(void *const *arguments, intptr_t begin, intptr_t end, void *scratch) {
  const Settings *settings = arguments[0];
  const float *from = arguments[1];
  float *to = arguments[2];
  if ((uintptr_t)from % sizeof(float) || (uintptr_t)to % sizeof(float) || (uintptr_t)scratch % 64)
    return 1;
  intptr_t count = settings->count, tiles = settings->tiles;
  for (intptr_t index = count * begin / tiles; index < count * end / tiles; ++index)
    to[index] = from[count - 1 - index] * settings->factor;
  return 0;
}

/// y = x * factor * factor, through the arena; z = x reversed * factor.
int32_t scale(const void *const *inputs, void *const *outputs, const void *weights, void *arena,
              void *scratch, TenonHost *host) {
  void *steps[3][3] = {{(void *)weights, (void *)inputs[0], arena},
                       {(void *)weights, arena, outputs[0]},
                       {(void *)weights, (void *)inputs[0], outputs[1]}};
  int32_t failed = 0;
  for (int32_t step = 0; step < 3 && !failed; ++step)
    failed = launch(host, step, reverse, steps[step], ((const Settings *)weights)->tiles, scratch);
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

static int32_t lookUp(intptr_t count, const void *const *inputs, void *const *outputs,
                      const char *weights, void *scratch, TenonHost *host) {
  void *arguments[] = {(void *)(weights + TableOffset), (void *)inputs[0], outputs[0]};
  return launch(host, 0, gather, arguments, count, scratch);
}

int32_t lookup2(const void *const *inputs, void *const *outputs, const void *weights, void *arena,
                void *scratch, TenonHost *host) {
  return lookUp(2, inputs, outputs, weights, scratch, host);
}

int32_t lookup4(const void *const *inputs, void *const *outputs, const void *weights, void *arena,
                void *scratch, TenonHost *host) {
  return lookUp(4, inputs, outputs, weights, scratch, host);
}

int32_t nothing(const void *const *inputs, void *const *outputs, const void *weights, void *arena,
                void *scratch, TenonHost *host) {
  return 0;
}

static int32_t callHook(void *const *arguments, intptr_t begin, intptr_t end, void *scratch) {
  const Hook *target = arguments[0];
  int32_t failed = 0;
  for (intptr_t tile = begin; tile < end; ++tile)
    failed |= target->call(target, *(const int32_t *)arguments[1], tile, scratch);
  return failed;
}

int32_t hook(const void *const *inputs, void *const *outputs, const void *weights, void *arena,
             void *scratch, TenonHost *host) {
  const Settings *settings = weights;
  int32_t failed = 0;
  for (int32_t step = 0; step < settings->count && !failed; ++step) {
    void *arguments[] = {*(void *const *)inputs[0], &step};
    failed = launch(host, step, callHook, arguments, settings->tiles, scratch);
  }
  return failed;
}
