// The one timing routine. It ends whatever the work and the clock do: every loop in it is bounded
// by a count, and none waits for a measured time to grow.
#pragma once

#include "runtime/Context.h"

#include <functional>
#include <vector>

namespace tenon::runtime {

struct Measurement {
  std::vector<double> samples; ///< seconds for one repeat; at least one
  int64_t batch;
};

/// `work` does its job that many times. Zeros in `options` mean the defaults.
Measurement measure(const std::function<void(int64_t repeats)> &work, TenonMeasureOptions options);

Measurement benchmark(Context &context, Tensors inputs, Tensors outputs,
                      const TenonMeasureOptions &options, RunOptions runOptions = {});

double median(std::vector<double> values);

} // namespace tenon::runtime
