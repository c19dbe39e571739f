#include "compiler/onnx/flow/FixedOutputs.h"

#include "compiler/onnx/sizes/Requirements.h"
#include "ir/ControlFlow.h"

#include "llvm/Support/SaveAndRestore.h"

namespace tenon::onnx {
namespace {

using Module = mlir::OwningOpRef<mlir::ModuleOp>;

/// Unrolling may add this many ops to a model. Beyond that, it only serves to find the shapes.
constexpr size_t mostAddedOps = 256;

size_t opsOf(mlir::ModuleOp module) {
  return modelFunctionOf(module).front().getOperations().size();
}

SmallVector<Shape> outputShapesOf(mlir::ModuleOp module) {
  return llvm::map_to_vector(modelFunctionOf(module).front().getTerminator()->getOperands(),
                             [](Value output) { return Shape(shapeOf(output)); });
}

bool hasFixedOutputs(mlir::ModuleOp module) {
  return llvm::all_of(outputShapesOf(module), [](const Shape &shape) { return isFixed(shape); });
}

/// The model with its loops unrolled. Null if it has none, or if that does not fix its outputs.
Module importUnrolled(Symbols &symbols, ImportAttempt attempt) {
  if (!symbols.hasRolledLoop)
    return nullptr;
  symbols.startOver();
  llvm::SaveAndRestore unrolls(symbols.unrollsLoops, true);
  try {
    Module module = attempt({});
    if (!hasFixedOutputs(*module))
      return nullptr;
    return module;
  } catch (const Refusal &) {
    return nullptr;
  }
}

} // namespace

Module importWithFixedOutputs(Symbols &symbols, ImportAttempt attempt) {
  Module rolled;
  try {
    rolled = attempt({});
  } catch (const Refusal &) {
    if (Module unrolled = importUnrolled(symbols, attempt))
      return unrolled;
    throw;
  }
  Module unrolled = hasFixedOutputs(*rolled) ? nullptr : importUnrolled(symbols, attempt);
  if (!unrolled)
    return rolled;
  if (opsOf(*unrolled) <= opsOf(*rolled) + mostAddedOps)
    return unrolled;
  symbols.startOver();
  return attempt(outputShapesOf(*unrolled));
}

} // namespace tenon::onnx
