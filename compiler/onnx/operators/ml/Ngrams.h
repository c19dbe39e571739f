// Counting the n-grams of rows of tokens.
#pragma once

#include "compiler/onnx/Node.h"

namespace tenon::onnx {

Tensor tfIdfVectorizer(const Node &node);

} // namespace tenon::onnx
