// The values that operators take and give, and the function that they are built into.
#pragma once

#include "compiler/onnx/Limits.h"
#include "compiler/onnx/Refusal.h"
#include "compiler/onnx/tensors/DType.h"
#include "ir/builders/GraphBuilder.h"
#include "passes/folding/Evaluate.h"

#include "llvm/ADT/DenseSet.h"

namespace tenon::onnx {

class Graph;

/// A `tenon` tensor with its ONNX type, or nothing. Whatever takes one checks that it fits, and
/// builds no kernel for a result without elements.
struct Tensor {
  Graph *graph = nullptr;
  Value value;
  DType type = DType::Float32;

  /// Of a half float that was stored: its bits, from which `value` is widened.
  Value bits;

  /// Of a quantised tensor: whole numbers in f32 that give `value`, times `scale` if there is one.
  /// The scale has their rank.
  Value steps, scale;

  /// Set, in place of `value`, on a sequence.
  std::shared_ptr<const std::vector<Tensor>> items;

  explicit operator bool() const { return graph; }

  /// Another value of the same type.
  Tensor with(Value other) const { return {graph, other, type}; }

  ArrayRef<Extent> shape() const { return shapeOf(value); }
  int64_t rank() const { return rankOf(value); }
  int64_t count() const { return countOf(shape()); }

  /// An axis that may count from the end, checked and made positive.
  int64_t axis(int64_t given) const;
  Extent extent(int64_t given) const { return shape()[axis(given)]; }
};

/// The function being built. Ops are only ever appended to it.
class Graph : mlir::OpBuilder::Listener {
public:
  Graph(FuncOp function, ShouldStop shouldStop);
  Graph(const Graph &) = delete;

  GraphBuilder ops() { return {builder, location}; }

  /// Counts `nodes` against the limit.
  void spend(int64_t nodes);

  /// Counts a constant that the importer made against the limit on folding.
  void spendBytes(int64_t bytes);

  /// Refuses if what has been built passes a limit, or if the caller wants to stop.
  void finishNode();

  /// True if `value` depends on no input of the model.
  bool isKnown(Value value);

  /// Says that `value` had to be known, and names the inputs that it depends on.
  [[noreturn]] void refuseUnknown(Value value) const;

  /// Refuses unless `value` is known.
  ConstantView evaluate(Value value);

  FuncOp function;
  OpBuilder builder;
  Location location;

  /// The function takes these, and its type, only at the end: MLIR keeps each version of a list.
  SmallVector<mlir::DictionaryAttr> inputAttributes;

  /// Under a branch that is computed whether or not it is taken: a bool scalar that says if it is.
  Tensor taken;

  /// What each integer that was only cast was cast from.
  llvm::DenseMap<Value, Value> castFrom;

private:
  void notifyOperationInserted(Operation *op, OpBuilder::InsertPoint) override;

  int64_t nodes_ = 0, finished_ = 0, primitives_ = 0, mostViews_ = 0;
  llvm::DenseMap<Value, int64_t> views_; ///< from each view back to its root
  Operation *lastSeen_ = nullptr;
  llvm::DenseSet<Operation *> known_;
  EvaluationBudget budget_;
  Evaluator evaluator_{budget_};
};

/// "[2, 3]". A long list is cut short.
std::string toString(ArrayRef<int64_t> numbers);

void limitRank(size_t rank);

/// Refuses a negative extent, and more elements than the limit.
void checkShape(ArrayRef<Extent> shape);
void checkRank(const Tensor &x, int64_t rank, StringRef role);
void checkSameType(const Tensor &a, const Tensor &b);
int64_t checkAxis(int64_t axis, int64_t rank);

/// Axes that may count from the end, checked, distinct and made positive.
Shape checkAxes(ArrayRef<int64_t> axes, int64_t rank);

} // namespace tenon::onnx
