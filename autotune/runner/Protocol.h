// How the tuner and its runner talk. The runner is started once for each job, as
//
//     tenon-runner REQUEST INPUTS MODULE...
//
// where REQUEST holds a `Request`, and INPUTS the modules' input tensors, one after another. For
// each module in turn it writes three blocks to standard output, each a 64-bit length and that many
// bytes: the samples, the times of the steps, and the output tensors. Times are doubles, in
// seconds. Sample i of every module was taken in the same round.
#pragma once

#include <cstdint>

namespace tenon::autotune {

inline constexpr int64_t protocolVersion = 1;

struct Request {
  int64_t version = protocolVersion;
  int64_t threads = 1;
  int64_t coldBytes = 0; ///< of weights that the model reads between two runs of this kernel
  int64_t timesSteps = 0;
  double seconds = 0;     ///< to measure for
  double mostSeconds = 0; ///< after which few samples are enough
  double giveUpRatio = 0; ///< if not 0, stop once the last module is so much slower than the first
};

/// With either of these exit statuses, standard error says why.
inline constexpr int unsupportedStatus = 2, failedStatus = 3;

} // namespace tenon::autotune
