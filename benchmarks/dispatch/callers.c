// The C side of the dispatch benchmark. Each function repeats its work, so that Python's own call
// is not timed.
#include <stdlib.h>
#include <tenon/runtime.h>

enum { Inputs = 63, Hidden = 16, Outputs = 9 };

/// Batch norm is folded in, and the layout is the one that vectorises: the loops get every chance.
typedef struct Perceptron {
  float weights0[Inputs * Hidden], bias0[Hidden];
  float weights1[Hidden * Hidden], bias1[Hidden];
  float weights2[Hidden * Outputs], bias2[Outputs];
} Perceptron;

static inline void layer(const float *restrict x, int inputs, const float *restrict weights,
                         const float *restrict bias, float *restrict y, int outputs, int relu) {
  for (int output = 0; output < outputs; ++output)
    y[output] = bias[output];
  for (int input = 0; input < inputs; ++input)
    for (int output = 0; output < outputs; ++output)
      y[output] += x[input] * weights[input * outputs + output];
  for (int output = 0; relu && output < outputs; ++output)
    y[output] = y[output] > 0 ? y[output] : 0;
}

__attribute__((noinline)) static void perceptron(const Perceptron *network, const float *x,
                                                 float *y) {
  float first[Hidden], second[Hidden];
  layer(x, Inputs, network->weights0, network->bias0, first, Hidden, 1);
  layer(first, Hidden, network->weights1, network->bias1, second, Hidden, 1);
  layer(second, Hidden, network->weights2, network->bias2, y, Outputs, 0);
}

void runLoops(const Perceptron *network, const float *x, float *y, long repeats) {
  for (; repeats > 0; --repeats) {
    perceptron(network, x, y);
    __asm__ volatile("" ::: "memory");
  }
}

/// A module with one input and one output.
typedef struct Caller {
  TenonModule *module;
  TenonContext *context;
  TenonTensor input, output;
} Caller;

static void require(TenonStatus status) {
  if (status != TENON_OK)
    abort();
}

Caller *openCaller(const char *path, void *x, void *y) {
  Caller *caller = malloc(sizeof *caller);
  require(tenon_module_load(path, NULL, &caller->module));
  require(tenon_context_create(caller->module, &caller->context));
  require(tenon_module_input(caller->module, 0, 0, NULL, &caller->input));
  require(tenon_module_output(caller->module, 0, 0, NULL, &caller->output));
  caller->input.data = x;
  caller->output.data = y;
  return caller;
}

void closeCaller(Caller *caller) {
  tenon_context_free(caller->context);
  tenon_module_free(caller->module);
  free(caller);
}

void run(Caller *caller, long repeats) {
  for (; repeats > 0; --repeats)
    require(tenon_run(caller->context, &caller->input, 1, &caller->output, 1));
}

void submitAndWait(Caller *caller, long repeats) {
  for (; repeats > 0; --repeats) {
    TenonJob *job;
    require(
        tenon_run_async(caller->module, &caller->input, 1, &caller->output, 1, NULL, NULL, &job));
    require(tenon_job_wait(job));
    tenon_job_free(job);
  }
}
