// Element types and shapes.
#pragma once

#include "runtime/include/tenon/runtime.h"

#include <optional>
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

/// More than any machine can address, and small enough that sums of sizes cannot overflow.
inline constexpr size_t largestSize = size_t(1) << 48;

/// Stands in a shape for an extent that is open.
inline constexpr int64_t openExtent = -1;

/// As TenonDimension.
struct Dimension {
  std::string name;
  int64_t min, max, typical;
  /// In a new state, its extent is `initial`, or else that of this input along the axis `initial`.
  int64_t initialInput = -1, initial = 0;
};

/// An input, an output or a tensor of the state, in one variant.
struct TensorSpec {
  std::string name;
  ElementType type;
  std::vector<int64_t> shape;
  size_t bytes; ///< at the typical sizes
  std::vector<Dimension> dimensions;
  std::optional<size_t> maxBytes;
  bool isOpen = false;
  bool isFromData = false; ///< the inputs' shapes do not decide this output's

  // For a tensor of the state.
  size_t outerAxis = 0; ///< in memory
  bool grows = false;   ///< along that axis
  bool isConstant = false, hasInitialShape = false;
  bool isPrepared = false; ///< a first run computes it from the constant ones; no user sees it

  /// Whether the tensor has this rank and these fixed extents. Its shape must not be null.
  bool admits(const TenonTensor &tensor) const {
    if (static_cast<size_t>(tensor.rank) != shape.size())
      return false;
    for (size_t axis = 0; axis < shape.size(); ++axis)
      if (shape[axis] == openExtent ? tensor.shape[axis] < 0 : tensor.shape[axis] != shape[axis])
        return false;
    return true;
  }

  /// The size for `extents` that it admits. The error for too large a one calls this a `role`.
  size_t bytesAt(const int64_t *extents, std::string_view role) const;

  /// A fixed tensor of this name and type, with those `extents`.
  TensorSpec at(const int64_t *extents, std::string_view role) const {
    return {name, type, {extents, extents + shape.size()}, bytesAt(extents, role)};
  }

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

/// As Python prints a tuple, with names for open extents.
std::string describe(const TensorSpec &spec);

} // namespace tenon::runtime
