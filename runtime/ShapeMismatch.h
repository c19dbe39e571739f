// The error for inputs whose shapes no variant was compiled for.
#pragma once

#include "runtime/file/Manifest.h"

namespace tenon::runtime {

/// Names what differs, in a few lines however many inputs and variants there are.
[[noreturn]] void failOnShapes(std::span<const Variant *const> variants, Tensors inputs);

} // namespace tenon::runtime
