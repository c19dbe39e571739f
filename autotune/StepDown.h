// A driver may allow a kernel a smaller work-group than the device's description does, and says so
// only once it has built that kernel. The tuner then starts again from smaller defaults, and its
// records say how small.
#pragma once

#include "autotune/Tune.h"
#include "autotune/records/RecordFile.h"

namespace tenon::autotune {

using Attempt = function_ref<Expected<TuneResult>(const CompileOptions &, const TuneOptions &)>;

/// Calls `attempt`, and again with half the limit for as long as a default kernel exceeds one.
Expected<TuneResult> steppingDown(CompileOptions compileOptions, TuneOptions options,
                                  Attempt attempt);

/// What the last tuning for the target of `options` stepped down to, if it did.
std::optional<int64_t> recordedGroupLimit(const RecordFile &file, const CompileOptions &options);

} // namespace tenon::autotune
