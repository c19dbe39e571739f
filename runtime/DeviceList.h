#pragma once

#include <string>

namespace tenon::runtime {

/// The CPU and the OpenCL devices, as the JSON of docs/c-and-cpp.md.
std::string devicesJson();

} // namespace tenon::runtime
