// The parts of a manifest that running needs. docs/formats.md describes the fields.
#pragma once

#include "runtime/Tensor.h"

namespace tenon::runtime {

/// Where an argument of an OpenCL kernel points.
struct Argument {
  enum class Space { Input, Output, Weights, Arena, Failure };

  Space space;
  size_t index; ///< of an input or an output
  size_t offset;
  size_t bytes;
};

struct KernelLaunch {
  std::string kernel;
  std::vector<size_t> global;
  std::vector<size_t> local; ///< empty if the driver chooses
  std::vector<Argument> arguments;
};

struct Step {
  std::string name;
  std::vector<std::string> nodes;
  std::string failure;
  size_t tiles;
  std::vector<KernelLaunch> launches;
};

struct Variant {
  size_t index; ///< in the manifest
  std::string entry;
  std::vector<std::string> features;
  std::vector<TensorSpec> inputs, outputs;
  size_t arenaBytes, scratchBytes;
  std::vector<Step> steps;
  double work; ///< operations and bytes moved, together
};

struct Manifest {
  std::string target, arch, device;
  std::string prefers, buildOptions;
  std::vector<std::string> extensions;
  size_t threads;
  /// At least one. They agree on the names and types of inputs and outputs.
  std::vector<Variant> variants;
};

/// Fails with TENON_BAD_MODULE unless the manifest is whole and consistent.
Manifest parseManifest(std::string_view json, size_t weightBytes);

/// Reports that the data failed a check in `step`, naming its nodes.
[[noreturn]] void failInStep(const Step &step);

} // namespace tenon::runtime
