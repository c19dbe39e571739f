#include "ir/ControlFlow.h"

#define GET_OP_CLASSES
#include "ir/ControlFlow.cpp.inc"

namespace tenon {

void registerControlFlow(TenonDialect &dialect) {
  dialect.addOperations<
#define GET_OP_LIST
#include "ir/ControlFlow.cpp.inc"
      >();
}

} // namespace tenon
