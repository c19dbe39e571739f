// The parts of a manifest that running needs. docs/manifest.schema.json describes the fields.
#pragma once

#include "runtime/Tensor.h"
#include "runtime/format1/Format1.h"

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
  size_t tasks;
  size_t workGroup; ///< on OpenCL, the work-items that compute one task
};

struct Variant {
  size_t index; ///< in the manifest
  std::string entry;
  std::vector<std::string> features;
  std::vector<TensorSpec> inputs, outputs;
  size_t arenaBytes, scratchBytes;
  std::vector<Step> steps;
  double work; ///< operations and bytes moved, together
  /// On OpenCL, each of these must lie in one of the device's buffers.
  std::vector<ByteRange> weightRanges, arenaRanges;
  std::vector<format1::Launch> format1Launches;
};

struct Manifest {
  size_t format;
  std::string target, arch, device;
  std::string prefers;
  std::vector<std::string> extensions;
  size_t threads;
  /// At least one. They agree on the names and types of inputs and outputs.
  std::vector<Variant> variants;
};

/// Fails with TENON_BAD_MODULE unless the manifest is whole and consistent, and with
/// TENON_UNSUPPORTED if it requires a feature that this runtime lacks.
Manifest parseManifest(std::string_view json, size_t weightBytes);

/// Reports that the data failed a check in `step`, naming its nodes.
[[noreturn]] void failInStep(const Step &step);

} // namespace tenon::runtime
