// Times each task's few best candidates again: for longer, and in alternation with each other as
// well as with the default. Trials are too brief to rank schedules that are close.
#pragma once

#include "autotune/Session.h"

namespace tenon::autotune {

/// Appends records of `Stage::Final`.
Error timeShortlists(Session &session);

/// About how long `timeShortlists` would take now.
double secondsForShortlists(const Session &session);

} // namespace tenon::autotune
