// An OpenCL library for machines that have none. It computes nothing, and prints a line for each
// launch: the kernel, its global and local sizes, and the offset of each argument.
#define _POSIX_C_SOURCE 200809L
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct _cl_kernel {
  char name[128];
  cl_uint parameters;
  cl_ulong values[64];
};

static char handle, *source;

static void *made(cl_int *code, void *object) {
  *code = CL_SUCCESS;
  return object;
}

static cl_int listOne(void *list, cl_uint *count) {
  if (list)
    *(void **)list = &handle;
  if (count)
    *count = 1;
  return CL_SUCCESS;
}

/// A text is "x", and a number is `number`.
static cl_int answer(cl_ulong number, size_t size, void *value, size_t *needed) {
  if (needed)
    *needed = 2;
  if (value)
    memcpy(value, size == 2 ? (const void *)"x" : &number, size);
  return CL_SUCCESS;
}

#define ANSWER size_t size, void *value, size_t *needed
#define EVENTS cl_uint waits, const cl_event *waitList, cl_event *event

cl_int clGetPlatformIDs(cl_uint room, cl_platform_id *list, cl_uint *count) {
  return listOne(list, count);
}

cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type type, cl_uint room,
                      cl_device_id *list, cl_uint *count) {
  return listOne(list, count);
}

cl_int clGetPlatformInfo(cl_platform_id platform, cl_platform_info what, ANSWER) {
  return answer(0, size, value, needed);
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info what, ANSWER) {
  return answer(what == CL_DEVICE_TYPE ? CL_DEVICE_TYPE_GPU : 1 << 30, size, value, needed);
}

cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device,
                                cl_kernel_work_group_info what, ANSWER) {
  return answer(1024, size, value, needed);
}

cl_int clGetKernelInfo(cl_kernel kernel, cl_kernel_info what, ANSWER) {
  return answer(kernel->parameters, size, value, needed);
}

cl_context clCreateContext(const cl_context_properties *properties, cl_uint count,
                           const cl_device_id *devices,
                           void (*notify)(const char *, const void *, size_t, void *), void *user,
                           cl_int *code) {
  return made(code, &handle);
}

cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id device,
                                      cl_command_queue_properties properties, cl_int *code) {
  return made(code, &handle);
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host,
                      cl_int *code) {
  return made(code, &handle);
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **texts,
                                     const size_t *lengths, cl_int *code) {
  source = strndup(texts[0], lengths[0]);
  return made(code, &handle);
}

cl_kernel clCreateKernel(cl_program program, const char *name, cl_int *code) {
  cl_kernel kernel = calloc(1, sizeof *kernel);
  snprintf(kernel->name, sizeof kernel->name, "%s(", name);
  kernel->parameters = 1;
  for (const char *letter = strstr(source, kernel->name); *letter != ')'; ++letter)
    kernel->parameters += *letter == ',';
  kernel->name[strlen(name)] = '\0';
  return made(code, kernel);
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t size, const void *value) {
  memcpy(&kernel->values[index], value, size);
  return CL_SUCCESS;
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                              const size_t *start, const size_t *global, const size_t *local,
                              EVENTS) {
  printf("%s %zu %zu", kernel->name, *global, *local);
  for (cl_uint index = 1; index < kernel->parameters; index += 2)
    printf(" %lu", (unsigned long)kernel->values[index]);
  puts("");
  return CL_SUCCESS;
}

void *clEnqueueMapBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, cl_map_flags flags,
                         size_t offset, size_t size, EVENTS, cl_int *code) {
  *code = CL_MAP_FAILURE;
  return NULL;
}

// The rest succeed and do nothing, so their parameters do not matter.
#define DO_NOTHING(name)                                                                           \
  cl_int ignore##name(void) __asm__("cl" #name);                                                   \
  cl_int ignore##name(void) { return CL_SUCCESS; }

// clang-format off
DO_NOTHING(BuildProgram) DO_NOTHING(CreateProgramWithBinary) DO_NOTHING(Finish)
DO_NOTHING(GetProgramInfo) DO_NOTHING(GetProgramBuildInfo) DO_NOTHING(GetEventProfilingInfo)
DO_NOTHING(EnqueueWriteBuffer) DO_NOTHING(EnqueueReadBuffer) DO_NOTHING(EnqueueCopyBuffer)
DO_NOTHING(EnqueueFillBuffer) DO_NOTHING(ReleaseContext) DO_NOTHING(ReleaseCommandQueue)
DO_NOTHING(ReleaseMemObject) DO_NOTHING(ReleaseProgram) DO_NOTHING(ReleaseKernel)
DO_NOTHING(ReleaseEvent) DO_NOTHING(EnqueueUnmapMemObject)
DO_NOTHING(GetExtensionFunctionAddressForPlatform)
