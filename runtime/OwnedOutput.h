// An output whose memory the runtime provides, since its size may be known only during the run.
#pragma once

#include "runtime/Device.h"
#include "runtime/MemoryBudget.h"

#include <optional>

namespace tenon::runtime {

class OwnedOutput {
public:
  /// With a `device`, the elements are in a buffer there.
  explicit OwnedOutput(const Program *device = nullptr) : device(device) {}

  /// Makes room for the largest that `spec` can be, if it has a bound, and touches none of it.
  void reserve(const TensorSpec &spec);
  /// Gives it a shape, and memory for its `bytes`. What it held is lost.
  void resize(const TensorSpec &spec, Shape newShape, size_t bytes, MemoryBudget &budget);

  TenonTensor view() const {
    return {data.get(), type, static_cast<int32_t>(shape.size()), shape.data(), buffer.get()};
  }
  /// Whether the tensor's elements or its shape lie in this.
  bool holds(const TenonTensor &tensor) const {
    return overlap(tensor.data, 1, data.get(), capacity) ||
           (tensor.shape && tensor.shape == shape.data());
  }

  struct Free {
    void operator()(void *address) const { free(address); }
  };

  std::vector<int64_t> shape;
  std::unique_ptr<void, Free> data;
  std::unique_ptr<Buffer> buffer;

private:
  bool tryToAllocate(size_t bytes);

  const Program *device;
  int32_t type = 0;
  size_t capacity = 0, used = 0;
};

/// One for each of a module's outputs. The caller gives the memory of those that are absent.
using OwnedOutputs = std::vector<std::optional<OwnedOutput>>;

/// All of them, on the host.
OwnedOutputs ownAll(const Variant &variant);

} // namespace tenon::runtime
