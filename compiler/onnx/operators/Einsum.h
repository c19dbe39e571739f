// Einsum, as batched matrix products of two operands at a time. Products.cpp lists it.
#pragma once

#include "compiler/onnx/Node.h"

namespace tenon::onnx {

Tensor einsum(const Node &node);

} // namespace tenon::onnx
