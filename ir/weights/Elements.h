// Copies a constant out of the IR, for a pass that computes a new weight from it.
#pragma once

#include "ir/support/Invariant.h"
#include "ir/weights/Constants.h"

namespace tenon {

/// The elements of a constant of fixed shape, or of a view of one, in row-major order. `T` is the
/// C++ type of its element.
template <typename T>
std::vector<T> elementsOf(Value constant) {
  std::vector<T> elements(countOf(shapeOf(constant)));
  unwrap(viewConstant(constant)).copyTo(reinterpret_cast<char *>(elements.data()));
  return elements;
}

} // namespace tenon
