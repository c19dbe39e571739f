// Runs jobs on this machine.
#pragma once

#include "autotune/measure/Runner.h"
#include "autotune/records/Conditions.h"

namespace tenon::autotune {

/// Starts `program` for one job at a time.
std::unique_ptr<Runner> createLocalRunner(std::string program);

/// What would run the code of `target` on this machine. It is unknown if nothing here can. The
/// installed runner is asked, so that no OpenCL driver is loaded into the compiler's process.
Hardware localHardware(const Target &target);

} // namespace tenon::autotune
