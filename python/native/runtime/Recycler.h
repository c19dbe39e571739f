// Memory for one output of a module. The allocator would give large freed arrays back to the
// system, and the next run would then spend longer on page faults than on writing them.
#pragma once

#include "python/native/runtime/Arrays.h"

namespace tenon::python {

class Recycler {
public:
  /// A new array, in the memory of a recent one if nothing refers to that any more.
  HeldTensor allocate(const runtime::TensorSpec &spec, const py::dtype &dtype,
                      runtime::MemoryBudget &budget);

private:
  /// Arrays of bytes, the newest first. There are two, since a caller's loop still holds the last
  /// result while it asks for the next.
  std::array<py::object, 2> recent;
};

} // namespace tenon::python
