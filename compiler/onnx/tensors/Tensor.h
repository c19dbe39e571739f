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
struct Sequence;
class Symbols;
class Tracer;

/// A `tenon` tensor with its ONNX type, or nothing. Functions on tensors refuse operands of the
/// wrong shape or type, and build no kernel for an empty result.
struct Tensor {
  Graph *graph = nullptr;
  Value value;
  DType type = DType::Float32;

  /// Set, in place of `value`, on a sequence.
  std::shared_ptr<const Sequence> items;

  explicit operator bool() const { return graph; }

  /// Another value of the same type.
  Tensor with(Value other) const { return {graph, other, type}; }

  ArrayRef<Extent> shape() const { return shapeOf(value); }
  int64_t rank() const { return rankOf(value); }
  Extent count() const { return productOf(shape()); }

  /// An axis that may count from the end, checked and made positive.
  int64_t axis(int64_t given) const;
  Extent extent(int64_t given) const { return shape()[axis(given)]; }
};

/// The elements that a mask picks (Masks.h).
struct Selection {
  Tensor mask, positions;
  Value coordinates;
  llvm::DenseMap<Value, Value> sources; ///< for each tensor of picked elements: all the elements
};

/// The function being built. Ops are only ever appended to it.
class Graph : mlir::OpBuilder::Listener {
public:
  Graph(FuncOp function, Symbols &symbols, ShouldStop shouldStop);
  Graph(const Graph &) = delete;
  ~Graph() override;

  GraphBuilder ops() { return {builder, location}; }

  /// Counts `nodes` against the limit.
  void spend(int64_t nodes);

  /// Counts a constant that the importer made against the limit on folding.
  void spendBytes(int64_t bytes);

  /// Refuses if what has been built passes a limit, or if the caller wants to stop.
  void finishNode();

  /// True if `value` depends on no input of the model, and on no open size.
  bool isKnown(Value value);

  /// Says that `value` had to be known, and names the inputs that it depends on.
  [[noreturn]] void refuseUnknown(Value value) const;

  /// Refuses unless `value` is known.
  ConstantView evaluate(Value value);

  Tracer &tracer() { return *tracer_; }

  FuncOp function;
  Symbols &symbols;
  OpBuilder builder;
  Location location;

  /// "node 'x' (Add)", for the messages of checks that wait until run time.
  std::string node;

  /// Whether the node is in a branch or a loop, which a run may skip. What it requires of sizes
  /// then cannot be assumed of the model's inputs.
  bool isConditional = false;

  /// The relations between extents that are settled or checked already.
  llvm::DenseSet<mlir::Attribute> required;

  /// The attributes of the function's arguments. They are set on it once, at the end, because MLIR
  /// never frees an attribute list that was replaced.
  SmallVector<mlir::DictionaryAttr> inputAttributes;

  /// How many trips each of the loops around the node has made, from the outermost.
  Shape counters;

  /// The ops of drafts that have ended (flow/Draft.h).
  llvm::DenseSet<Operation *> abandoned;

  std::vector<Selection> selections;

  /// Sizes from data whose range check cannot fail, so that they can be dropped if nothing uses
  /// them.
  Shape optionalCounts;

  /// The operand of each cast between integer types, by its result.
  llvm::DenseMap<Value, Value> castFrom;

private:
  friend class Draft;

  void notifyOperationInserted(Operation *op, OpBuilder::InsertPoint) override;

  int64_t nodes_ = 0, finished_ = 0, primitives_ = 0, mostViews_ = 0;
  llvm::DenseMap<Value, int64_t> views_; ///< how many views lie between each and its root
  Operation *lastSeen_ = nullptr;
  llvm::DenseSet<Operation *> known_;
  EvaluationBudget budget_;
  Evaluator evaluator_{budget_};
  std::unique_ptr<Tracer> tracer_;
};

/// "[2, 3]". A long list is cut short.
std::string toString(ArrayRef<int64_t> numbers);
std::string toString(ArrayRef<Extent> shape);

/// Its formula, or "?" for one too deep to read.
std::string toString(Extent extent);

/// `x` as a view of `shape`, which is known to equal its own at run time.
Tensor assumeShape(const Tensor &x, ArrayRef<Extent> shape);

void limitRank(size_t rank);

/// Refuses a negative extent, and more elements than the limit, as far as they are fixed.
void checkShape(ArrayRef<Extent> shape);
void checkRank(const Tensor &x, int64_t rank, StringRef role);
void checkSameType(const Tensor &a, const Tensor &b);
int64_t checkAxis(int64_t axis, int64_t rank);

/// Axes that may count from the end, checked, distinct and made positive.
Integers checkAxes(ArrayRef<int64_t> axes, int64_t rank);

} // namespace tenon::onnx
