#include "runtime/OwnedOutput.h"

#include "runtime/Error.h"
#include "runtime/system/Pages.h"

namespace tenon::runtime {

bool OwnedOutput::tryToAllocate(size_t bytes) {
  constexpr size_t alignment = 64;
  bytes = roundUp(std::max(bytes, alignment), alignment);
  data.reset();
  data.reset(aligned_alloc(alignment, bytes));
  capacity = data ? bytes : 0;
  used = 0;
  return data != nullptr;
}

void OwnedOutput::reserve(const TensorSpec &spec) {
  shape.reserve(spec.shape.size());
  if (spec.maxBytes && *spec.maxBytes > capacity)
    tryToAllocate(*spec.maxBytes);
}

void OwnedOutput::resize(const TensorSpec &spec, Shape newShape, size_t bytes,
                         MemoryBudget &budget) {
  type = spec.type.code;
  shape.assign(newShape.begin(), newShape.end());
  if (device) {
    if (!device->memory())
      budget.claim(bytes, spec.name);
    buffer = device->createBuffer(bytes);
    return;
  }
  if (bytes > used)
    budget.claim(bytes - used, spec.name);
  if ((!data || bytes > capacity) && !tryToAllocate(bytes))
    fail(TENON_SYSTEM_ERROR, "cannot allocate ", bytes, " bytes for output ", quote(spec.name));
  used = std::max(used, bytes);
}

OwnedOutputs ownAll(const Variant &variant) {
  OwnedOutputs outputs(variant.outputs.size());
  for (std::optional<OwnedOutput> &output : outputs)
    output.emplace();
  return outputs;
}

} // namespace tenon::runtime
