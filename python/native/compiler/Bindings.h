// The parts of the extension tenon._compiler. Each has a file of its own.
#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

namespace tenon::python {

namespace py = pybind11;

/// A device's messages and a damaged model's names need not be UTF-8.
inline py::object toText(std::string_view bytes) {
  return py::bytes(bytes).attr("decode")("utf-8", "backslashreplace");
}

void bindLongCalls(py::module_ &module);
void bindOptions(py::module_ &module);
void bindCompile(py::module_ &module);
void bindTune(py::module_ &module);

} // namespace tenon::python
