// Builds candidates, times each against its task's default, checks its output, and records it.
#pragma once

#include "autotune/search/Search.h"

namespace tenon::autotune {

/// Builds them all before it times any. `done` gets each record once that is in the file.
Error runTrials(Session &session, ArrayRef<Proposal> proposals,
                function_ref<Error(const Record &)> done);

/// Times each task's finalists at length, in alternation with the default and with each other.
Error runFinals(Session &session);

/// About how long `runFinals` would take now.
double secondsForFinals(const Session &session);

} // namespace tenon::autotune
