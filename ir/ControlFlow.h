// The ops of ControlFlow.td.
#pragma once

#include "ir/Ops.h"

#define GET_OP_CLASSES
#include "ir/ControlFlow.h.inc"

namespace tenon {

void registerControlFlow(TenonDialect &dialect);

} // namespace tenon
