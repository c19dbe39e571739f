// What a caller of the compiler can choose.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tenon {

/// A file, or if `path` is empty, serialised bytes that outlive the call.
struct ModelSource {
  std::string path;
  std::string_view bytes;
};

struct ConstantInput {
  std::string dtype; ///< NumPy's name
  std::vector<int64_t> shape;
  std::string bytes; ///< row-major
};

/// The sizes that a dimension may have. It is fixed if `min` is `max`.
struct Dim {
  std::optional<int64_t> min, max;
  std::optional<int64_t> typical; ///< what schedules are chosen for
};

/// Defines a custom operator. It gets a serialised ONNX graph that holds one node and the types of
/// its inputs, and gives a serialised graph with those inputs that computes the node, or nothing if
/// it failed.
using OperatorBuilder = std::function<std::optional<std::string>(const std::string &call)>;

/// The inputs that stay in a state between runs.
struct StateOptions {
  bool tiesCaches = false; ///< finds the past and the present of a decoder by their names
  /// By input: the output that is its next value. If that is empty, the input never changes.
  std::map<std::string, std::string> ties;
};

struct ImportOptions {
  std::map<std::string, std::vector<Dim>> shapes;   ///< by input name
  std::vector<std::map<std::string, int64_t>> dims; ///< the fixed ones of each variant
  std::map<std::string, ConstantInput> constants;   ///< inputs fixed at compile time
  std::vector<std::string> outputs;                 ///< tensors to cut the graph at
  std::vector<std::map<std::string, Dim>> ranges;   ///< of open ones, for each entry of `dims`
  std::map<std::string, OperatorBuilder> operators; ///< by domain, a dot and name
  StateOptions state;
  /// Outputs of [batch, position, ...] that are to have only their last position.
  std::vector<std::string> lastPosition;
};

struct TargetOptions {
  /// One target, or several x86 levels to pick from at load.
  std::vector<std::string> names{"native"};
  std::string cpu; ///< LLVM's name of the CPU to schedule for, if any
  /// "cpu", or "opencl" with an optional ":gpu" or ":cpu". If it is empty, the name decides.
  std::string device;
  /// The OpenCL device to schedule for: an element of the JSON list that `tenon devices` prints.
  /// If it is empty, the module is for no device in particular.
  std::string description;
  /// If set, the most work-items in a group of an untuned kernel: the tuner found that more fail.
  std::optional<int64_t> groupLimit;
};

struct SparseOptions {
  bool automatic = true;
  /// Forced blocks by weight name, as output features by input features.
  std::map<std::string, std::pair<int64_t, int64_t>> blocks;
};

class ScheduleSource;

/// Reports that `done` of `total` parts of `stage` are over. Returning false stops the work.
using Progress = std::function<bool(std::string_view stage, int64_t done, int64_t total)>;

struct CompileOptions {
  ImportOptions import;
  TargetOptions target;
  int64_t threads = 1;
  SparseOptions sparse;
  ScheduleSource *schedules = nullptr; ///< tuned schedules, if any
  /// By the name of a node or the key of a kernel: an algorithm and some of its knobs.
  std::map<std::string, std::string> pinnedSchedules;
  bool requireTuned = false;
  std::vector<std::string> disabledPasses;
  /// Algorithms not to use: "winograd" or "strassen", which round differently from a plain sum.
  std::vector<std::string> disabledAlgorithms;
  /// Stores weights and activations as half floats. Arithmetic stays in float32.
  bool storesHalves = false;
  /// Whether products with block-quantised weights may round their activations to int8. If this is
  /// not set, those do whose node allows it.
  std::optional<bool> int8Activations;
  std::string dump; ///< a folder for each stage's output, if not empty
  Progress progress;
};

} // namespace tenon
