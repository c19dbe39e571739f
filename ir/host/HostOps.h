// The `host` dialect, which HostOps.td documents.
#pragma once

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "ir/host/Dialect.h.inc"
#define GET_TYPEDEF_CLASSES
#include "ir/host/Types.h.inc"
#define GET_OP_CLASSES
#include "ir/host/Ops.h.inc"
