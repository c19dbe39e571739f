// An OpenCL loader that counts some calls, and leaves the work to the real one.
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 120
#include "tests/runtime/OpenClSpy.h"

#include <CL/cl.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

OpenClSpy spy;

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
#define COUNT(field, amount) __atomic_fetch_add(&spy.field, (long)(amount), __ATOMIC_RELAXED)

static cl_int countEvent(cl_int code, const cl_event *event) {
  COUNT(liveEvents, code == CL_SUCCESS && event);
  COUNT(eventsMade, code == CL_SUCCESS && event);
  return code;
}

static void delay(long microseconds) {
  if (microseconds)
    usleep(microseconds);
}

static void *countObject(void *object) {
  COUNT(liveObjects, object != NULL);
  return object;
}

#define COUNT_RELEASES(name, Handle)                                                               \
  cl_int name(Handle object) {                                                                     \
    if (spy.forbidRelease)                                                                         \
      abort();                                                                                     \
    COUNT(liveObjects, -1);                                                                        \
    return REAL(name)(object);                                                                     \
  }

COUNT_RELEASES(clReleaseContext, cl_context)
COUNT_RELEASES(clReleaseCommandQueue, cl_command_queue)
COUNT_RELEASES(clReleaseMemObject, cl_mem)
COUNT_RELEASES(clReleaseProgram, cl_program)
COUNT_RELEASES(clReleaseKernel, cl_kernel)

cl_context clCreateContext(const cl_context_properties *properties, cl_uint count,
                           const cl_device_id *devices,
                           void (*notify)(const char *, const void *, size_t, void *), void *user,
                           cl_int *code) {
  return countObject(REAL(clCreateContext)(properties, count, devices, notify, user, code));
}

cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id device,
                                      cl_command_queue_properties properties, cl_int *code) {
  COUNT(queuesMade, 1);
  return countObject(REAL(clCreateCommandQueue)(context, device, properties, code));
}

cl_kernel clCreateKernel(cl_program program, const char *name, cl_int *code) {
  return countObject(REAL(clCreateKernel)(program, name, code));
}

cl_program clCreateProgramWithBinary(cl_context context, cl_uint count, const cl_device_id *devices,
                                     const size_t *lengths, const unsigned char **binaries,
                                     cl_int *statuses, cl_int *code) {
  return countObject(
      REAL(clCreateProgramWithBinary)(context, count, devices, lengths, binaries, statuses, code));
}

cl_int clGetEventProfilingInfo(cl_event event, cl_profiling_info name, size_t room, void *value,
                               size_t *size) {
  cl_int code = REAL(clGetEventProfilingInfo)(event, name, room, value, size);
  if (spy.stopClock)
    *(cl_ulong *)value = 7;
  return code;
}

cl_int clReleaseEvent(cl_event event) {
  COUNT(liveEvents, -1);
  return REAL(clReleaseEvent)(event);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint rank,
                              const size_t *offset, const size_t *global, const size_t *local,
                              cl_uint waits, const cl_event *waitFor, cl_event *event) {
  COUNT(launches, 1);
  return countEvent(REAL(clEnqueueNDRangeKernel)(queue, kernel, rank, offset, global, local, waits,
                                                 waitFor, event),
                    event);
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool block, size_t offset,
                            size_t bytes, const void *data, cl_uint waits, const cl_event *waitFor,
                            cl_event *event) {
  COUNT(bytesWritten, bytes);
  delay(spy.slowCopies);
  return countEvent(
      REAL(clEnqueueWriteBuffer)(queue, buffer, block, offset, bytes, data, waits, waitFor, event),
      event);
}

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool block, size_t offset,
                           size_t bytes, void *data, cl_uint waits, const cl_event *waitFor,
                           cl_event *event) {
  COUNT(bytesRead, bytes);
  delay(spy.slowCopies);
  return countEvent(
      REAL(clEnqueueReadBuffer)(queue, buffer, block, offset, bytes, data, waits, waitFor, event),
      event);
}

void *clEnqueueMapBuffer(cl_command_queue queue, cl_mem buffer, cl_bool block, cl_map_flags flags,
                         size_t offset, size_t bytes, cl_uint waits, const cl_event *waitFor,
                         cl_event *event, cl_int *code) {
  COUNT(bytesMapped, bytes);
  delay(spy.slowMaps);
  void *mapped = REAL(clEnqueueMapBuffer)(queue, buffer, block, flags, offset, bytes, waits,
                                          waitFor, event, code);
  countEvent(*code, event);
  return mapped;
}

cl_int clEnqueueUnmapMemObject(cl_command_queue queue, cl_mem buffer, void *mapped, cl_uint waits,
                               const cl_event *waitFor, cl_event *event) {
  return countEvent(REAL(clEnqueueUnmapMemObject)(queue, buffer, mapped, waits, waitFor, event),
                    event);
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t bytes, const void *value) {
  COUNT(argumentsSet, 1);
  return REAL(clSetKernelArg)(kernel, index, bytes, value);
}

static cl_int refuse(void) { return CL_INVALID_OPERATION; }

void *clGetExtensionFunctionAddressForPlatform(cl_platform_id platform, const char *name) {
  if (spy.refuseRecording && strcmp(name, "clCommandNDRangeKernelKHR") == 0)
    return (void *)refuse;
  return REAL(clGetExtensionFunctionAddressForPlatform)(platform, name);
}

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id *devices,
                      const char *options, void (*notify)(cl_program, void *), void *user) {
  strncpy(spy.buildOptions, options, sizeof spy.buildOptions - 1);
  return REAL(clBuildProgram)(program, count, devices, options, notify, user);
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **texts,
                                     const size_t *lengths, cl_int *code) {
  COUNT(sourceBuilds, 1);
  return countObject(REAL(clCreateProgramWithSource)(context, count, texts, lengths, code));
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t bytes, void *host,
                      cl_int *code) {
  COUNT(buffersFromHost, host != NULL);
  if (spy.maxBufferBytes && bytes > (size_t)spy.maxBufferBytes)
    bytes = 0;
  return countObject(REAL(clCreateBuffer)(context, flags, bytes, host, code));
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, size_t room, void *value,
                       size_t *size) {
  cl_int code = REAL(clGetDeviceInfo)(device, name, room, value, size);
  if (name == CL_DEVICE_MAX_MEM_ALLOC_SIZE && spy.maxBufferBytes)
    *(cl_ulong *)value = spy.maxBufferBytes;
  if (name == CL_DRIVER_VERSION && value && spy.otherDriver)
    *(char *)value = '?';
  if (name == CL_DEVICE_TYPE && spy.claimGpu)
    *(cl_device_type *)value = CL_DEVICE_TYPE_GPU;
  if (name == CL_DEVICE_SINGLE_FP_CONFIG && spy.inexactDivision)
    *(cl_device_fp_config *)value &= ~CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
  return code;
}

#define BROKEN_PLATFORM ((cl_platform_id) & spy)

cl_int clGetPlatformIDs(cl_uint room, cl_platform_id *ids, cl_uint *count) {
  if (!spy.brokenPlatform)
    return REAL(clGetPlatformIDs)(room, ids, count);
  if (ids) {
    *ids++ = BROKEN_PLATFORM;
    --room;
  }
  cl_int code = REAL(clGetPlatformIDs)(room, ids, count);
  if (count)
    ++*count;
  return code;
}

cl_int clGetPlatformInfo(cl_platform_id platform, cl_platform_info name, size_t room, void *value,
                         size_t *size) {
  return platform == BROKEN_PLATFORM ? CL_OUT_OF_HOST_MEMORY
                                     : REAL(clGetPlatformInfo)(platform, name, room, value, size);
}

cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type type, cl_uint room, cl_device_id *ids,
                      cl_uint *count) {
  if (platform == BROKEN_PLATFORM)
    return CL_OUT_OF_RESOURCES;
  return spy.hideDevices ? CL_DEVICE_NOT_FOUND
                         : REAL(clGetDeviceIDs)(platform, type, room, ids, count);
}
