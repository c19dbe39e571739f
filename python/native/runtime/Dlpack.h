// Reads other libraries' tensors through DLPack.
#pragma once

#include <pybind11/numpy.h>

namespace tenon::python {

/// `numpy.from_dlpack`, which here also takes bfloat16. The array shares the tensor's memory.
pybind11::array fromDlpack(pybind11::handle tensor);

} // namespace tenon::python
