// Keeps the outputs of a model with fixed inputs fixed, where its loops would leave them open.
//
// A rolled loop hides the constants and the sizes that it arrives at, and unrolling it shows them.
// Callers of release 0.1.0, which unrolled every loop, rely on such outputs having fixed shapes.
#pragma once

#include "compiler/onnx/sizes/Symbols.h"

namespace tenon::onnx {

/// Imports the model once. It is given the outputs' shapes, if those are known.
using ImportAttempt = function_ref<mlir::OwningOpRef<mlir::ModuleOp>(ArrayRef<Shape> outputs)>;

/// The model with rolled loops, unless unrolling them tells more about its outputs.
mlir::OwningOpRef<mlir::ModuleOp> importWithFixedOutputs(Symbols &symbols, ImportAttempt attempt);

} // namespace tenon::onnx
