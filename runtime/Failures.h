// Turns what a host program returns into an error.
#pragma once

#include "runtime/file/Manifest.h"

namespace tenon::runtime {

/// Reports that the data failed a check in `step`, naming its nodes.
[[noreturn]] void failInStep(const Step &step);

[[noreturn]] void failAsCancelled();

/// `status` is what an entry point returned, and not 0. `numbers` are `TenonMemory::failed`.
[[noreturn]] void failWithStatus(const Variant &variant, int32_t status,
                                 std::span<const int64_t, 3> numbers);

} // namespace tenon::runtime
