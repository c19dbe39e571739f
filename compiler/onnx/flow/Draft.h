// Makes the functions that branches and loops call.
//
// Their ops are first appended to the model's own function, where the tensors around them are in
// scope and shapes can be traced. They are then copied out, and the originals are abandoned.
#pragma once

#include "compiler/onnx/tensors/Tensor.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/Support/SaveAndRestore.h"

namespace tenon::onnx {

/// What becomes a function.
struct Callee {
  std::vector<Operation *> ops;
  SmallVector<Value> parameters, results;

  /// The symbols from this number on have values only inside it.
  int64_t firstSymbol = 0;

  bool owns(Extent extent) const;
};

/// The ops that are built while this lives. A run may skip them, so what they require or find out
/// is forgotten afterwards. They are abandoned unless they are kept, also if the node is refused.
class Draft {
public:
  explicit Draft(Graph &graph);
  Draft(const Draft &) = delete;
  ~Draft();

  /// Stands for the function's next argument.
  Tensor parameter(DType type, ArrayRef<Extent> shape);

  /// Leaves the ops where they are, to run without condition.
  void keep() { isKept_ = true; }

  Callee finish(ArrayRef<Tensor> results);

private:
  std::vector<Operation *> ops() const;

  Graph &graph_;
  Operation *before_;
  Callee callee_;
  bool isKept_ = false;

  llvm::SaveAndRestore<bool> isConditional_;
  llvm::DenseSet<mlir::Attribute> required_;
  std::vector<Selection> selections_;
  std::unique_ptr<Tracer> tracer_;
};

/// The tensors from outside that any of `callees` needs. Each holds its own constants.
SmallVector<Value> inputsOf(Graph &graph, ArrayRef<Callee> callees);

/// Adds a private function to the module, which takes the parameters and then `inputs`.
mlir::FlatSymbolRefAttr outline(Graph &graph, const Callee &callee, ArrayRef<Value> inputs,
                                StringRef role);

/// Once the model's function is whole: erases the abandoned ops, and all else that nothing needs.
void sweep(Graph &graph);

} // namespace tenon::onnx
