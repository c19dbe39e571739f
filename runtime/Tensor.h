// Element types and shapes.
#pragma once

#include "runtime/include/tenon/runtime.h"

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::runtime {

using Tensors = std::span<const TenonTensor>;
using Shape = std::span<const int64_t>;

struct ElementType {
  TenonType code;
  std::string_view name; ///< NumPy's
  size_t bytes;
};

/// Null if there is no such type.
const ElementType *findType(int32_t code);
const ElementType *findType(std::string_view name);

/// As Python prints a tuple.
std::string describe(Shape shape);

inline Shape shapeOf(const TenonTensor &tensor) {
  return {tensor.shape, static_cast<size_t>(tensor.rank)};
}

inline bool overlap(const void *left, size_t leftBytes, const void *right, size_t rightBytes) {
  auto leftBegin = reinterpret_cast<uintptr_t>(left),
       rightBegin = reinterpret_cast<uintptr_t>(right);
  return leftBegin < rightBegin + rightBytes && rightBegin < leftBegin + leftBytes && leftBytes &&
         rightBytes;
}

/// An input or an output of one variant.
struct TensorSpec {
  std::string name;
  ElementType type;
  std::vector<int64_t> shape;
  size_t bytes;

  bool hasShapeOf(const TenonTensor &tensor) const {
    if (static_cast<size_t>(tensor.rank) != shape.size() || (tensor.rank && !tensor.shape))
      return false;
    for (size_t axis = 0; axis < shape.size(); ++axis)
      if (tensor.shape[axis] != shape[axis])
        return false;
    return true;
  }

  TenonTensor view(void *data = nullptr) const {
    return {data, type.code, static_cast<int32_t>(shape.size()), shape.data(), nullptr};
  }
};

} // namespace tenon::runtime
