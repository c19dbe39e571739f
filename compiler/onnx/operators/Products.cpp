// Matrix products and determinants.
#include "compiler/onnx/operators/Einsum.h"
#include "compiler/onnx/operators/Operators.h"

namespace tenon::onnx {
namespace {

Tensor matrixProduct(const Node &node) { return matmul(node.input(0), node.input(1)); }

Tensor scaled(const Tensor &x, double factor) {
  return isFloat(x.type) || factor == 1 ? x * factor
                                        : castTo(castTo(x, DType::Float64) * factor, x.type);
}

Tensor gemm(const Node &node) {
  Tensor a = node.input(0), b = node.input(1), c = node.optional(2);
  checkRank(b, 2, "B");
  Tensor product =
      matmul(node.flag("transA") ? swapLast(a) : a, node.flag("transB") ? swapLast(b) : b);
  double beta = node.real("beta", 1);
  return plus(scaled(product, node.real("alpha", 1)), c && beta != 0 ? scaled(c, beta) : Tensor());
}

Tensor groupedMatMul(const Node &node) {
  Tensor x = node.input(0), weights = node.input(1), bias = node.optional(3);
  checkRank(x, 2, "the input");
  checkRank(weights, 3, "the weights");
  checkRank(node.input(2), 2, "the group indices");
  if (node.flag("transB"))
    weights = swapLast(weights);
  Tensor groups = checkBetween(node.input(2), 0, weights.extent(0) - 1, "a group index");
  Shape shape{x.extent(0), groups.extent(1), weights.extent(2)};
  require(node.graph(), isEqual(x.extent(1), weights.extent(1)),
          "shapes {0} and {1} cannot be multiplied", x.shape(), weights.shape());
  checkSameType(x, weights);
  auto rowByColumn = [&](const Body &body) {
    return sumOver(body, x.extent(1), elementOf(x.value), [&](Expr k) {
      Expr weight = body.read(body.tables[1], {body.inputs[0], k, body.index(2)});
      return body.read(body.tables[0], {body.index(0), k}) * weight;
    });
  };
  Tensor product = x.count() == 0 ? fill(node.graph(), x.type, shape, 0)
                                  : generate(node.graph(), x.type, shape, unsqueeze(groups, 2),
                                             {x, weights}, rowByColumn);
  return bias ? plus(product, gather(broadcast(bias, {weights.extent(0), shape[2]}), groups, 0))
              : product;
}

/// One step of Gaussian elimination on the matrix `order` by `order` that the program's point has
/// in `work`. Gives the pivot, negated if two rows were swapped.
Expr eliminateColumn(const Body &body, Value work, Expr column, Extent order) {
  Expr matrix = body.index(0), end = body.integer(order), next = column + 1;
  auto read = [&](Expr i, Expr j) { return body.read(work, {matrix, i, j}); };
  auto write = [&](Expr value, Expr i, Expr j) { body.write(value, work, {matrix, i, j}); };
  SmallVector<Expr> best =
      body.loop(next, end, {read(column, column), column}, [&](Expr i, ArrayRef<Expr> old) {
        Expr candidate = read(i, column), wins = (abs(candidate) > abs(old[0])) | isNan(candidate);
        return SmallVector<Expr>{select(wins, candidate, old[0]), select(wins, i, old[1])};
      });
  Expr pivot = best[0], pivotRow = best[1];
  forEach(body, column, end, [&](Expr j) {
    Expr upper = read(column, j);
    write(read(pivotRow, j), column, j);
    write(upper, pivotRow, j);
  });
  forEach(body, next, end, [&](Expr i) {
    Expr factor = select(equal(pivot, 0), pivot, read(i, column) / pivot);
    forEach(body, next, end, [&](Expr j) {
      Expr subtracted = factor * read(column, j);
      write(read(i, j) - subtracted, i, j);
    });
  });
  return select(equal(pivotRow, column), pivot, -pivot);
}

/// Gaussian elimination with partial pivoting.
Tensor determinant(const Node &node) {
  Tensor x = node.floatInput(0);
  Extent order = x.extent(-1);
  require(node.graph(), isEqual(x.extent(-2), order), "shape {0} is not of square matrices",
          x.shape());
  if (order == 0)
    return fill(node.graph(), x.type, x.shape().drop_back(2), 1);
  Tensor matrices = merge(x, 0, x.rank() - 2);
  ResultType result{x.type, {matrices.extent(0)}}, scratch{x.type, Shape(matrices.shape())};
  Tensor y = program(matrices.extent(0), matrices, {result, scratch}, [&](const Body &body) {
    Expr matrix = body.index(0);
    Value work = body.tables[2];
    forEach(body, order, [&](Expr i) {
      forEach(body, order, [&](Expr j) {
        body.write(body.read(body.tables[0], {matrix, i, j}), work, {matrix, i, j});
      });
    });
    Expr one = identityOf(body.builder, body.location, Combiner::Product, elementOf(x.value));
    auto multiply = [&](Expr column, ArrayRef<Expr> product) {
      return SmallVector<Expr>{product[0] * eliminateColumn(body, work, column, order)};
    };
    Expr product = body.loop(body.integer(0), body.integer(order), one, multiply)[0];
    body.write(product, body.tables[1], matrix);
  })[0];
  return reshape(y, x.shape().drop_back(2));
}

} // namespace

Family productOperators() {
  return {"Products",
          {{"Det", determinant},
           {"Einsum", einsum, "", "Operands are contracted from left to right."},
           {"Gemm", gemm},
           {"GroupedMatMul", groupedMatMul},
           {"MatMul", matrixProduct}}};
}

} // namespace tenon::onnx
