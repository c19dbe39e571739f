// All that the runtime keeps for modules of format 1. Their entry points take six arguments. For
// OpenCL they have no host program, and their manifest lists a launch for each step instead.
#pragma once

#include "runtime/ModuleAbi.h"

#include <string_view>
#include <vector>

namespace tenon::runtime {
struct Manifest;
} // namespace tenon::runtime

namespace tenon::runtime::format1 {

inline int32_t callEntry(void *entry, const TenonCall &call) {
  using Entry =
      int32_t(const void *const *, void *const *, const void *, void *, void *, TenonHost *);
  return reinterpret_cast<Entry *>(entry)(call.inputs, call.outputs, call.weights, call.arena,
                                          call.scratch, call.host);
}

struct Argument {
  enum class Buffer { Input, Output, Weights, Arena };

  Buffer buffer;
  size_t index; ///< of an input or an output
  size_t offset;
};

struct Launch {
  size_t groups;
  std::vector<Argument> arguments;
};

/// Adds to an OpenCL module's `manifest` the launches in its `json`, and what format 2 states in
/// their place: the sizes of work-groups, and the ranges of memory.
void readLaunches(std::string_view json, size_t weightBytes, Manifest &manifest);

/// Does what a host program would.
int32_t runLaunches(const std::vector<Launch> &launches, const TenonCall &call);

} // namespace tenon::runtime::format1
