// ONNX Runtime's operators for decoders. Microsoft.cpp lists them.
#pragma once

#include "compiler/onnx/Node.h"

namespace tenon::onnx {

Results groupQueryAttention(const Node &node);
Tensor microsoftRotaryEmbedding(const Node &node);

} // namespace tenon::onnx
