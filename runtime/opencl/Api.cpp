#include "runtime/opencl/Api.h"

#include "runtime/Error.h"
#include "runtime/system/Fork.h"

#include <cstdlib>
#include <dlfcn.h>

namespace tenon::runtime::opencl {
namespace {

struct Library {
  Api functions;
  uint32_t forks;
};

Library open() {
  const char *named = secure_getenv("TENON_OPENCL_LIBRARY");
  const char *name = named && *named ? named : "libOpenCL.so.1";
  // It is never closed: drivers do not survive that.
  void *handle = dlopen(name, RTLD_NOW | RTLD_LOCAL);
  if (!handle)
    fail(TENON_UNSUPPORTED, "there is no OpenCL loader (", dlerror(),
         "); on Debian, install ocl-icd-libopencl1 and a driver such as pocl-opencl-icd");

  auto find = [&]<typename Function>(Function &function, const char *symbol) {
    function = reinterpret_cast<Function>(dlsym(handle, symbol));
    if (!function)
      fail(TENON_UNSUPPORTED, name, " has no ", symbol, "; Tenon needs OpenCL 1.2");
  };
  Library library{.forks = forkCount()};
#define TENON_FIND(name) find(library.functions.name, "cl" #name);
  TENON_OPENCL_FUNCTIONS(TENON_FIND)
#undef TENON_FIND
  return library;
}

const Library &library() {
  static const Library opened = open();
  return opened;
}

std::string_view explain(cl_int code) {
  switch (code) {
  case CL_DEVICE_NOT_AVAILABLE:
    return "the device is not available";
  case CL_COMPILER_NOT_AVAILABLE:
    return "the driver has no compiler";
  case CL_MEM_OBJECT_ALLOCATION_FAILURE:
    return "the device is out of memory";
  case CL_OUT_OF_RESOURCES:
    return "the device is out of resources";
  case CL_OUT_OF_HOST_MEMORY:
    return "the driver is out of memory";
  case CL_INVALID_KERNEL_NAME:
    return "the program has no such kernel";
  case CL_INVALID_ARG_INDEX:
  case CL_INVALID_ARG_SIZE:
  case CL_INVALID_KERNEL_ARGS:
    return "the arguments do not suit the kernel";
  case CL_INVALID_WORK_GROUP_SIZE:
  case CL_INVALID_WORK_ITEM_SIZE:
    return "the device does not take this work-group size";
  default:
    return "the driver reports a failure";
  }
}

} // namespace

bool usableInThisProcess() { return library().forks == forkCount(); }

const Api &api() {
  if (!usableInThisProcess())
    fail(TENON_UNSUPPORTED, "OpenCL cannot be used after a fork, since the parent had used it; "
                            "start the process with spawn or exec");
  return library().functions;
}

void failWithCode(cl_int code, std::string_view action) {
  fail(TENON_DEVICE_ERROR, "OpenCL cannot ", action, ": ", explain(code), " (error ", code, ")");
}

} // namespace tenon::runtime::opencl
