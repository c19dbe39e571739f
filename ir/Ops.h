// The `tenon` dialect, which Dialect.td and Ops.td document, and queries on its tensors and ops.
#pragma once

#include "ir/Extent.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "ir/Dialect.h.inc"
#include "ir/Enums.h.inc"
#include "ir/Interfaces.h.inc"
#define GET_ATTRDEF_CLASSES
#include "ir/ExtentAttributes.h.inc"
#define GET_OP_CLASSES
#include "ir/Ops.h.inc"

namespace tenon {

using llvm::ArrayRef;
using llvm::cast;
using llvm::dyn_cast;
using llvm::function_ref;
using llvm::isa;
using llvm::SmallVector;
using llvm::StringRef;
using mlir::Block;
using mlir::Location;
using mlir::OpBuilder;
using mlir::Operation;
using mlir::Region;
using mlir::Type;
using mlir::Value;
using mlir::ValueRange;
using mlir::func::FuncOp;

/// Attributes on the arguments and results of a model's function.
namespace port {
inline constexpr llvm::StringLiteral name = "tenon.name";   ///< as the model spells it
inline constexpr llvm::StringLiteral dtype = "tenon.dtype"; ///< NumPy's name for the element
inline constexpr llvm::StringLiteral limit = "tenon.limit"; ///< an index input stays below this
} // namespace port

/// On the function: the name of every node of the model. An op's location names those it came from.
inline constexpr llvm::StringLiteral nodesAttr = "tenon.nodes";

ArrayRef<Extent> shapeOf(Type tensor);
ArrayRef<Extent> shapeOf(Value tensor);
Type elementOf(Value tensor);
int64_t rankOf(Value tensor);
int64_t bytesOf(Type element);
Extent bytesOf(Value tensor);

mlir::RankedTensorType tensorOf(ArrayRef<Extent> shape, Type element);

/// Whether `type` is a tensor whose every extent is known, as a number or as a formula.
bool hasExtents(Type type);

/// True for reshape, transpose, slice and broadcast.
bool isView(Operation *op);

/// True for the ops that code is generated for. Views, concats and constants need none.
bool isKernel(Operation *op);

/// True for a map that reads nothing but its inputs' elements, and so commutes with views.
bool isElementwise(Operation *op);

/// True for a grouped convolution in which each output channel reads one input channel: a depthwise
/// convolution, with any channel multiplier.
bool isChannelwiseConv(Operation *op);

/// The model's nodes that `location` names, in order and each once.
SmallVector<StringRef> nodesOf(Location location);

} // namespace tenon
