#include "python/native/runtime/Recycler.h"

#include <algorithm>

namespace tenon::python {

/// malloc already reuses smaller blocks without page faults.
static constexpr size_t smallestRecycled = 32 << 10;
/// A caller may keep a small result for good, and with it all the memory that it lies in.
static constexpr size_t mostWaste = 8;

HeldTensor Recycler::allocate(const runtime::TensorSpec &spec, const py::dtype &dtype,
                              runtime::MemoryBudget &budget) {
  size_t bytes = spec.bytes;
  if (bytes < smallestRecycled)
    return allocateOnHost(spec, spec.shape, dtype);
  // Every view refers to the array that owns its memory, so a count of 1 means that none is left.
  auto *chosen = std::ranges::find_if(recent, [&](const py::object &memory) {
    if (!memory || memory.ref_count() > 1)
      return false;
    size_t room = py::reinterpret_borrow<py::array>(memory).nbytes();
    return bytes <= room && room <= mostWaste * bytes;
  });
  if (chosen == recent.end()) {
    budget.claim(bytes, spec.name);
    *--chosen = py::array_t<uint8_t>(static_cast<py::ssize_t>(bytes));
  }
  std::rotate(recent.begin(), chosen, chosen + 1);
  auto memory = py::reinterpret_borrow<py::array>(recent.front());
  return hold(py::array(dtype, spec.shape, memory.mutable_data(), memory), spec);
}

} // namespace tenon::python
