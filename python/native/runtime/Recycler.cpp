#include "python/native/runtime/Recycler.h"

#include <algorithm>

namespace tenon::python {

/// malloc already reuses smaller blocks without page faults.
static constexpr size_t smallestRecycled = 32 << 10;

HeldTensor Recycler::allocate(const runtime::TensorSpec &spec, const py::dtype &dtype) {
  if (spec.bytes < smallestRecycled)
    return allocateOnHost(spec, dtype);
  auto bytes = static_cast<py::ssize_t>(spec.bytes);
  // Every view refers to the array that owns its memory, so a count of 1 means that none is left.
  auto *chosen = std::ranges::find_if(recent, [&](const py::object &memory) {
    return memory && memory.ref_count() == 1 &&
           py::reinterpret_borrow<py::array>(memory).nbytes() >= bytes;
  });
  if (chosen == recent.end())
    *--chosen = py::array_t<uint8_t>(bytes);
  std::rotate(recent.begin(), chosen, chosen + 1);
  auto memory = py::reinterpret_borrow<py::array>(recent.front());
  return hold(py::array(dtype, spec.shape, memory.mutable_data(), memory), spec);
}

} // namespace tenon::python
