#pragma once

#include "runtime/FloatControl.h"

namespace tenon::runtime {

/// While it lives, this thread is in the floating-point mode that kernels run in.
class KernelFloatMode {
public:
  KernelFloatMode() = default;
  KernelFloatMode(const KernelFloatMode &) = delete;
  ~KernelFloatMode() { tenon_float_leave(saved); }

private:
  TenonFloatControl saved = tenon_float_enter();
};

} // namespace tenon::runtime
