// The result of a run: a list that can also be indexed by name.
#pragma once

#include "python/native/runtime/Bindings.h"

namespace tenon::python {

/// A list with a None for each of `names`, a tuple of strings.
py::object createOutputs(py::handle names);

} // namespace tenon::python
