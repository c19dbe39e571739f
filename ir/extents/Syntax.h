// Extents in MLIR's text, for the attributes that hold them.
#pragma once

#include "ir/Ops.h"

namespace tenon {

mlir::ParseResult parseExtent(mlir::AsmParser &parser, Extent &extent);
void printExtent(mlir::AsmPrinter &printer, Extent extent);

/// A list in square brackets, as an op's `custom<Extents>` has it.
mlir::ParseResult parseExtents(mlir::AsmParser &parser, ExtentsAttr &attribute);
void printExtents(mlir::AsmPrinter &printer, Operation *op, ExtentsAttr attribute);

/// As `Extent::str`, with "s0", "s1" and so on for the symbols, so that names do not matter.
std::string anonymousText(Extent extent);

} // namespace tenon
