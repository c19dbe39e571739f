// Where a run spends its time.
#pragma once

#include "runtime/Context.h"

namespace tenon::runtime {

/// Seconds for one run.
struct Profile {
  const Variant *variant;
  /// The means of the typical runs, with the spans of the last.
  Recording recording;
  double dispatch;   ///< what is left of a run beside the recording's rows
  double unprofiled; ///< measured between the profiled runs
  /// The run is too short for the clock to time its steps, so the rows share out `unprofiled`.
  bool scaled;
  size_t runs;
  bool atTypicalSizes; ///< for which the manifest counts the work of its steps
};

Profile profile(Context &context, Tensors inputs, Tensors outputs, TenonMeasureOptions options,
                RunOptions runOptions = {});

/// The report of docs/profiling.md.
std::string toJson(const Profile &profile, const Module &module);

} // namespace tenon::runtime
