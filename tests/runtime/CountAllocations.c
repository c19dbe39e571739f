// A program outside the tree. It prints how often loading a module allocates, and how often
// five runs do, the first among them. Each further argument is a size for the input's open first
// axis, and gets a count of its own. A state is reset before each run.
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <tenon/runtime.h>
#include <unistd.h>

void *__libc_malloc(size_t);
void *__libc_calloc(size_t, size_t);
void *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t);

static _Atomic int allocations;

void *malloc(size_t bytes) { return ++allocations, __libc_malloc(bytes); }
void *calloc(size_t count, size_t bytes) { return ++allocations, __libc_calloc(count, bytes); }
void *realloc(void *old, size_t bytes) { return ++allocations, __libc_realloc(old, bytes); }
void *aligned_alloc(size_t alignment, size_t bytes) {
  return ++allocations, __libc_memalign(alignment, bytes);
}
void *mmap(void *address, size_t bytes, int protection, int flags, int file, off_t offset) {
  return ++allocations, (void *)syscall(SYS_mmap, address, bytes, protection, flags, file, offset);
}

static void require(TenonStatus status) {
  if (status != TENON_OK) {
    fprintf(stderr, "%s\n", tenon_last_error());
    exit(1);
  }
}

static TenonState *state;

static void countRuns(TenonContext *context, TenonTensor input, int alsoAllocating) {
  TenonTensor output = {0}, allocated;
  require(tenon_describe_outputs(context, &input, 1, &output, 1));
  input.data = calloc(1, tenon_tensor_bytes(&input));
  output.data = malloc(tenon_tensor_bytes(&output));

  int before = allocations;
  for (int run = 0; run < 5; ++run) {
    if (state)
      require(tenon_state_reset(state));
    require(tenon_run(context, &input, 1, &output, 1));
    if (alsoAllocating)
      require(tenon_run_allocating(context, &input, 1, &allocated, 1));
  }
  printf(" %d", allocations - before);
}

int main(int argc, char **argv) {
  TenonModule *module;
  TenonContext *context;
  TenonTensor input;
  TenonLoadOptions options = {.size = sizeof options, .threads = atoi(argv[2])};
  require(tenon_module_load(argv[1], &options, &module));
  require(tenon_context_create(module, &context));
  require(tenon_module_input(module, 0, 0, NULL, &input));
  if (tenon_module_state_count(module) > 0) {
    require(tenon_state_create(module, &state));
    require(tenon_context_set_state(context, state));
  }
  printf("%d", allocations);
  if (argc == 3)
    countRuns(context, input, 0);
  for (int at = 3; at < argc; ++at) {
    int64_t shape[] = {atoi(argv[at]), input.shape[1]};
    countRuns(context, (TenonTensor){NULL, input.type, 2, shape}, 1);
  }
  return 0;
}
