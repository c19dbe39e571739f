// The parts of a manifest that running needs. docs/manifest.schema.json describes the fields.
#pragma once

#include "runtime/Tensor.h"
#include "runtime/format1/Format1.h"

#include <algorithm>

namespace tenon::runtime {

struct ByteRange {
  size_t begin, end;

  size_t size() const { return end - begin; }
  bool operator==(const ByteRange &) const = default;
};

struct Step {
  std::string name;
  std::vector<std::string> nodes;
  std::string failure; ///< empty if the step cannot fail
  size_t tasks;        ///< at the typical sizes
  size_t workGroup;    ///< on OpenCL, the work-items that compute one task
  size_t sizes;        ///< how many of its last arguments are open sizes
};

struct Variant {
  size_t index; ///< in the manifest
  std::string entry;
  std::vector<std::string> features;
  std::vector<TensorSpec> inputs, outputs, state;
  size_t arenaBytes, scratchBytes;
  std::vector<Step> steps;
  double work; ///< operations and bytes moved, together, at the typical sizes
  /// On OpenCL, each of these must lie in one of the device's buffers.
  std::vector<ByteRange> weightRanges, arenaRanges;
  std::vector<format1::Launch> format1Launches;

  bool isOpen;         ///< its program asks for its memory, through a `TenonMemory`
  bool hasControlFlow; ///< loops, branches or sizes from data: the shapes do not bound its time
  bool takesSeed;
  std::vector<std::string> checks; ///< their messages
  /// These are 0 where there is no bound.
  std::vector<size_t> maxArenaBytes;
  size_t maxScratchBytes;

  size_t outputExtents; ///< the sum of the outputs' ranks

  /// How many tensors of the state are the model's own. They come first.
  size_t namedStateCount() const {
    return std::ranges::count(state, false, &TensorSpec::isPrepared);
  }
};

struct Manifest {
  size_t format;
  std::string target, arch, device;
  std::string prefers, deviceName; ///< the type and the name of the OpenCL device that it is for
  std::vector<std::string> extensions;
  size_t threads;
  /// At least one. They agree on the names and types of inputs, outputs and state.
  std::vector<Variant> variants;

  /// What a program takes: the inputs, the state, and then the seed.
  size_t inputCount() const {
    const Variant &first = variants.front();
    return first.inputs.size() + first.state.size() + first.takesSeed;
  }
  /// What it gives: the outputs, and then the state.
  size_t outputCount() const {
    return variants.front().outputs.size() + variants.front().state.size();
  }
};

/// Fails with TENON_BAD_MODULE unless the manifest is whole and consistent, and with
/// TENON_UNSUPPORTED if it requires a feature that this runtime lacks.
Manifest parseManifest(std::string_view json, size_t weightBytes);

} // namespace tenon::runtime
