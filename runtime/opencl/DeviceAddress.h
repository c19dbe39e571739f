// OpenCL buffers have no addresses, but a host program adds offsets to pointers. So it is given
// made-up ones, whose high bits name the buffer. It never reads or writes through them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tenon::runtime::opencl {

struct DeviceAddress {
  /// The inputs, the outputs and then any arenas that grow are numbered from `FirstSlot`. No
  /// address is null.
  enum Buffer : size_t { Weights = 1, Arena, FirstSlot };
  static constexpr int offsetBits = 40;

  static void *startOf(size_t buffer) {
    return reinterpret_cast<void *>(buffer << offsetBits); // NOLINT(performance-no-int-to-ptr)
  }

  explicit DeviceAddress(const void *pointer)
      : buffer(reinterpret_cast<uintptr_t>(pointer) >> offsetBits),
        offset(reinterpret_cast<uintptr_t>(pointer) - (buffer << offsetBits)) {}

  size_t buffer, offset;
};

} // namespace tenon::runtime::opencl
