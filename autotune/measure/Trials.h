// Measures the search's candidates, and records them.
//
// Among thousands of brief trials, some beat the default by luck. So one that seems to is timed
// again, in a fresh process, and recorded with the slower of its two results. A record that beats
// the default has thus won twice, and can be applied even if tuning is cut short.
#pragma once

#include "autotune/search/Search.h"

namespace tenon::autotune {

/// Builds them all before it times any. `recorded` gets each record once that is in the file.
Error runTrials(Session &session, ArrayRef<Proposal> proposals,
                function_ref<void(const Record &)> recorded);

} // namespace tenon::autotune
