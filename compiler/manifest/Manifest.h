// What a module says about itself. docs/manifest.schema.json defines the JSON and each field.
#pragma once

#include "compiler/Launch.h"

#include "llvm/Support/JSON.h"

#include <array>
#include <map>
#include <set>

namespace tenon::manifest {

struct Port {
  std::string name, dtype;
  Shape shape;
  std::optional<int64_t> limit;
  bool isFromData = false;     ///< the inputs' shapes do not decide the shape
  bool isLastPosition = false; ///< it is only that of the model's output
};

/// An extent of a tensor in a new state. It is `number`, or if `input` is set, the extent along
/// `axis` of that input in the first run.
struct InitialExtent {
  int64_t number = 0;
  std::optional<size_t> input;
  int64_t axis = 0;

  bool operator==(const InitialExtent &) const = default;
};

struct StateTensor {
  Port port;          ///< the model's input
  std::string output; ///< empty if no run changes it
  int64_t outerAxis;
  bool grows, isInPlace, isPrepared;
  std::optional<std::vector<InitialExtent>> initialShape; ///< null if the user must give it
};

struct SparseWeight {
  std::string weight;
  double density;
  std::array<int64_t, 2> block;
  std::string reason;
};

/// One step of a run.
struct Kernel {
  std::string name, kind;
  std::vector<std::string> nodes;
  std::string key, schedule;
  bool sparse, tuned;
  int64_t tasks, vectorWidth, flops, bytes;
  std::string failure;
  std::optional<SparseWeight> sparsity;
  int64_t sizes = 0;              ///< the open sizes that its launch passes after the addresses
  std::optional<int64_t> repeats; ///< in a loop: how often it runs at the typical sizes
  bool pinned = false;

  struct OpenCl {
    int64_t workGroup;
    Launch launch; ///< only for people and tools: the runtime follows the host program
  };
  std::optional<OpenCl> openCl;
};

/// What only a variant with open sizes or control flow has.
struct OpenSizes {
  SmallVector<Extent> symbols; ///< of the inputs
  std::vector<std::string> checks;
  SmallVector<Extent> arenas;       ///< the bytes of each
  SmallVector<Extent> scratchBytes; ///< of the steps that have any
  bool hasControlFlow = false;
};

struct Variant {
  std::string entry;
  std::vector<std::string> features;
  std::map<std::string, int64_t> dims;
  std::vector<Port> inputs, outputs;
  int64_t arenaBytes = 0, scratchBytes = 0;
  std::vector<Kernel> kernels;
  std::vector<std::string> elided;
  std::optional<OpenSizes> open;
  bool takesSeed = false;
  std::vector<StateTensor> state;

  /// For OpenCL: the ranges [begin, end) that must each lie in one of the device's buffers.
  using Ranges = std::set<std::array<int64_t, 2>>;
  Ranges weightRanges, arenaRanges;
};

/// What people may want to know of one of the distinct kernels. The runtime reads none of it.
struct Listing {
  std::vector<std::string> algorithms;               ///< all that could compute it
  std::map<std::string, std::vector<int64_t>> knobs; ///< of the chosen algorithm
  std::string loops;
};

struct TargetInfo {
  std::string name, arch, cpu, device;
  // For OpenCL.
  std::string prefers, forDevice;
  bool storesHalves = false;
  std::vector<std::string> extensions;
};

struct Module {
  std::string producer;
  TargetInfo target;
  int64_t threads;
  std::vector<Variant> variants;
  std::map<std::string, Listing> listings; ///< by the kernel's name
};

/// Replaces the bytes that are not valid UTF-8. JSON allows none, and a model's names may hold any.
std::string toUtf8(StringRef name);

llvm::json::Value toJSON(const Module &module);

} // namespace tenon::manifest
