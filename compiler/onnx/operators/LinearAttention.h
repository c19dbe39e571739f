// Attention as a recurrence: each head's state is a matrix from keys to values, which every step
// decays and adds to. Recurrent.cpp lists it.
#pragma once

#include "compiler/onnx/Node.h"

namespace tenon::onnx {

Results linearAttention(const Node &node);

} // namespace tenon::onnx
