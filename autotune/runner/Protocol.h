// How the tuner and its runner talk. The runner is started once for each job, as
//
//     tenon-runner REPLY REQUEST [INPUTS MODULE...]
//
// All are files. REQUEST holds a `Request`, and INPUTS one or more cases: the open extents of
// all the modules' inputs, as 64 bits each, and then those tensors, one after another. A sample is
// the mean over the cases. The runner writes blocks to REPLY, each a 64-bit length and that many
// bytes. Standard output is not used, since drivers print to it.
//
// For `Action::Time` there are three blocks for each module: the samples, the times of the steps,
// and the output tensors. Times are doubles, in seconds. Sample i of every module was taken in the
// same round. For the other actions there are two: the hardware's name, and its driver's. Their
// INPUTS holds the name of the OpenCL device that the modules will be for, if any.
#pragma once

#include <cstdint>

namespace tenon::autotune {

inline constexpr int64_t protocolVersion = 3;

enum class Action : int64_t { Time, IdentifyCpu, IdentifyOpenClCpu, IdentifyOpenClGpu };

struct Request {
  int64_t version = protocolVersion;
  Action action = Action::Time;
  int64_t threads = 1;
  int64_t coldBytes = 0;  ///< of weights that the model reads between two runs of this kernel
  int64_t timesSteps = 0; ///< 1 to have each step timed as well
  double seconds = 0;     ///< to measure for
  double mostSeconds = 0; ///< after which it stops even if it has few samples
  double giveUpRatio = 0; ///< if not 0, stop once the last module is so much slower than the first
};

/// With any of these exit statuses, the end of standard error says why.
inline constexpr int unsupportedStatus = 2, failedStatus = 3, badInputStatus = 4;

} // namespace tenon::autotune
