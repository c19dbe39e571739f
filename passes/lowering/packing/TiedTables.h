// Stores a tied embedding once.
#pragma once

#include "ir/Ops.h"

namespace tenon {

/// Expects packed weights. Has each gather from the transpose of a matmul's weight read its panels.
void shareTiedTables(FuncOp function);

} // namespace tenon
