// Builds tensor ops, working out their result types. Views that change nothing are not built.
#pragma once

#include "ir/builders/Expr.h"

namespace tenon {

/// What the scalar body of a map or a program is written with.
struct Body {
  OpBuilder &builder;
  Location location;
  SmallVector<Expr> inputs;  ///< a map's element of each input
  SmallVector<Value> tables; ///< the tables, and then a program's results

  Expr index(int64_t dimension) const;
  Expr read(Value table, ArrayRef<Expr> indices) const;
  void write(Expr value, Value table, ArrayRef<Expr> indices) const;

  /// An i64 that is the same at every position.
  Expr integer(Extent number) const;

  using Step = function_ref<SmallVector<Expr>(Expr index, ArrayRef<Expr> carried)>;

  /// Runs `step` for each index of [begin, end), and gives the values it carried.
  SmallVector<Expr> loop(Expr begin, Expr end, ArrayRef<Expr> initial, Step step) const;
};

class GraphBuilder {
public:
  GraphBuilder(OpBuilder &builder, Location location) : builder(builder), location(location) {}

  /// Builds just before `op`, with its location.
  static GraphBuilder before(OpBuilder &builder, Operation *op);

  Value reshape(Value input, ArrayRef<Extent> shape) const;
  Value transpose(Value input, ArrayRef<int64_t> permutation) const;
  Value slice(Value input, ArrayRef<Extent> starts, ArrayRef<int64_t> steps,
              ArrayRef<Extent> shape) const;
  Value sliceAlong(Value input, int64_t axis, Extent start, Extent count) const;

  /// Broadcasts as NumPy does, adding leading dimensions.
  Value broadcast(Value input, ArrayRef<Extent> shape) const;
  Value concat(ValueRange inputs, int64_t axis) const;

  /// `inputs` are broadcast to `shape`. The result's element is the type that `body` returns.
  Value map(ArrayRef<Extent> shape, ValueRange inputs, ValueRange tables,
            function_ref<Expr(const Body &)> body) const;
  ValueRange program(ArrayRef<Extent> grid, ValueRange tables, mlir::TypeRange results,
                     function_ref<void(const Body &)> body) const;

  /// A map that changes nothing, and so gives `input` a buffer of its own.
  Value copy(Value input) const;

  Value matmul(Value lhs, Value rhs) const;
  Value reduce(Combiner combiner, Value input, int64_t axis) const;
  Value softmax(Value input, int64_t axis) const;
  Value normalize(Value input, int64_t axis, float epsilon, bool centered) const;

  OpBuilder &builder;
  Location location;
};

/// The type of `tensor` under another shape.
mlir::RankedTensorType withShape(Value tensor, ArrayRef<Extent> shape);

} // namespace tenon
