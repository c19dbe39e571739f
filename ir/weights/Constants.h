// Making and reading constant tensors. Large ones live in resource blobs, which can be freed;
// MLIR never frees a uniqued attribute.
#pragma once

#include "ir/Layout.h"

#include <cstring>
#include <memory>

namespace tenon {

/// A constant of `type` that holds row-major `bytes`, at any alignment. `owner` keeps them alive;
/// without one they are copied.
Value createConstant(OpBuilder &builder, Location location, mlir::RankedTensorType type,
                     ArrayRef<char> bytes, std::shared_ptr<const void> owner = nullptr);

template <typename T>
Value createConstant(OpBuilder &builder, Location location, mlir::RankedTensorType type,
                     std::vector<T> elements) {
  auto owner = std::make_shared<std::vector<T>>(std::move(elements));
  ArrayRef bytes(reinterpret_cast<const char *>(owner->data()), owner->size() * sizeof(T));
  return createConstant(builder, location, type, bytes, owner);
}

/// The elements of a constant, or of a view of one, read in place.
struct ConstantView {
  const char *data;
  Layout layout;
  int64_t elementBytes;

  /// The element at an offset that `layout` gave.
  template <typename T>
  T at(int64_t offset) const {
    T element;
    std::memcpy(&element, data + offset * elementBytes, sizeof(T));
    return element;
  }

  /// For each position along `dimension`, what it adds to the layout's offset.
  std::vector<int64_t> offsetsAlong(int64_t dimension) const;

  /// Writes all the elements in row-major order.
  void copyTo(char *destination) const;
};

/// Null unless `value` is a constant, or a view of one that a layout can express. The view has
/// the same elements at every size: an open extent only repeats them.
std::optional<ConstantView> viewConstant(Value value);

/// Frees the bytes of a large constant that `createConstant` made. Only a constant with the unit
/// attribute "owner" frees them: remove it from a clone, which shares the bytes.
void freeBlob(ConstantOp constant);

/// Erases `op`, which has no uses, and the ops that only it used, freeing their blobs.
void eraseWithOperands(Operation *op);

} // namespace tenon
