#include "compiler/onnx/tensors/Kernels.h"

#include "compiler/onnx/sizes/Requirements.h"
#include "compiler/onnx/tensors/Bodies.h"
#include "compiler/onnx/tensors/Known.h"
#include "compiler/onnx/tensors/Views.h"

namespace tenon::onnx {
namespace {

SmallVector<Value> valuesOf(ArrayRef<Tensor> tensors) {
  return llvm::map_to_vector(tensors, [](const Tensor &tensor) { return tensor.value; });
}

/// Whether to build a kernel that reads `tables` at each of `count` positions. If one is empty,
/// there must be no positions.
bool canRead(ArrayRef<Tensor> tables, Extent count) {
  const Tensor *empty = llvm::find_if(tables, [](const Tensor &it) { return it.count() == 0; });
  if (empty != tables.end())
    require(*empty->graph, isEqual(count, 0), "it reads from a tensor of shape {0}, which is empty",
            empty->shape());
  return empty == tables.end() && count != 0;
}

Tensor matmulOfMatrices(const Tensor &a, const Tensor &b) {
  Shape batch = commonShape(*a.graph, a.shape().drop_back(2), b.shape().drop_back(2));
  Shape shape = joined(batch, {a.extent(-2), b.extent(-1)});
  checkShape(shape);
  if (a.count() == 0 || b.count() == 0)
    return fill(*a.graph, a.type, shape, 0);
  if (productOf(b.shape().drop_back(2)) == 1) {
    Tensor rows = merge(a, 0, a.rank() - 1), matrix = merge(b, 0, b.rank() - 1);
    return reshape(a.with(a.graph->ops().matmul(rows.value, matrix.value)), shape);
  }
  Tensor left = broadcast(a, joined(batch, a.shape().take_back(2)));
  Tensor right = broadcast(b, joined(batch, b.shape().take_back(2)));
  return a.with(a.graph->ops().matmul(left.value, right.value));
}

/// `extent` in the type of `x`, which is an element of a tensor of `type`.
Expr numberLike(Expr x, DType type, Extent extent) {
  if (extent.isFixed())
    return x.like(static_cast<double>(extent.fixed()));
  Expr whole = Expr::extent(x.builder(), x.location(), x.builder().getI64Type(), extent);
  return convert(whole, DType::Int64, isHalf(type) ? DType::Float32 : type);
}

} // namespace

Tensor generate(Graph &graph, DType type, ArrayRef<Extent> shape, ArrayRef<Tensor> inputs,
                ArrayRef<Tensor> tables, function_ref<Expr(const Body &)> body) {
  requireShape(graph, shape);
  if (!canRead(tables, productOf(shape)))
    return fill(graph, type, shape, 0);
  SmallVector<mlir::TypedAttr> scalars;
  SmallVector<Value> varying;
  for (const Tensor &input : inputs) {
    Tensor shaped = broadcast(input, shape);
    if (!scalars.emplace_back(knownScalar(input)))
      varying.push_back(shaped.value);
  }
  Value result = graph.ops().map(shape, varying, valuesOf(tables), [&](Body inner) {
    for (auto [i, scalar] : llvm::enumerate(scalars))
      if (scalar)
        inner.inputs.insert(inner.inputs.begin() + i, constantIn(inner, scalar));
    return asElement(body(inner));
  });
  return {&graph, result, type};
}

Tensor mapTo(DType type, ArrayRef<Tensor> inputs, function_ref<Expr(ArrayRef<Expr>)> formula) {
  Shape shape;
  for (const Tensor &input : inputs)
    shape = commonShape(*input.graph, shape, input.shape());
  return generate(*inputs[0].graph, type, shape, inputs, {},
                  [&](const Body &body) { return formula(body.inputs); });
}

Tensor map(const Tensor &a, function_ref<Expr(Expr)> formula) {
  return mapTo(a.type, a, [&](ArrayRef<Expr> it) { return formula(it[0]); });
}

Tensor map(const Tensor &a, const Tensor &b, function_ref<Expr(Expr, Expr)> formula) {
  checkSameType(a, b);
  return mapTo(a.type, {a, b}, [&](ArrayRef<Expr> it) { return formula(it[0], it[1]); });
}

Tensor map(const Tensor &a, const Tensor &b, const Tensor &c,
           function_ref<Expr(Expr, Expr, Expr)> formula) {
  checkSameType(a, b);
  checkSameType(a, c);
  return mapTo(a.type, {a, b, c}, [&](ArrayRef<Expr> it) { return formula(it[0], it[1], it[2]); });
}

SmallVector<Tensor, 2> program(ArrayRef<Extent> grid, ArrayRef<Tensor> tables,
                               ArrayRef<ResultType> results,
                               function_ref<void(const Body &)> body) {
  Graph &graph = *tables[0].graph;
  SmallVector<Tensor, 2> tensors;
  SmallVector<Type> types;
  for (const ResultType &result : results) {
    tensors.push_back(fill(graph, result.type, result.shape, 0));
    types.push_back(tensors.back().value.getType());
  }
  if (!canRead(tables, tensors[0].count()))
    return tensors;
  ValueRange values = graph.ops().program(grid, valuesOf(tables), types, body);
  for (auto [tensor, value] : llvm::zip(tensors, values))
    tensor.value = value;
  return tensors;
}

void forEach(const Body &body, Expr begin, Expr end, function_ref<void(Expr)> step) {
  body.loop(begin, end, {}, [&](Expr index, ArrayRef<Expr>) {
    step(index);
    return SmallVector<Expr>();
  });
}

void forEach(const Body &body, Expr count, function_ref<void(Expr)> step) {
  forEach(body, body.integer(0), count, step);
}

void forEach(const Body &body, Extent count, function_ref<void(Expr)> step) {
  forEach(body, body.integer(count), step);
}

Expr sumOver(const Body &body, Extent count, Type element, function_ref<Expr(Expr)> term) {
  constexpr int64_t mostUnrolled = 4, longestRun = 128;
  if (count.isFixed() && count > 0 && count <= mostUnrolled) {
    Expr sum = term(body.integer(0));
    for (int64_t index = 1; index < count; ++index)
      sum = sum + term(body.integer(index));
    return sum;
  }
  auto inOrder = [&](Extent length, function_ref<Expr(Expr)> each) {
    Expr zero = identityOf(body.builder, body.location, Combiner::Sum, element);
    Expr begin = body.integer(0);
    return body.loop(begin, body.integer(length), zero, [&](Expr index, ArrayRef<Expr> sum) {
      return SmallVector<Expr>{sum[0] + each(index)};
    })[0];
  };
  if (isSurelyAtMost(count, longestRun))
    return inOrder(count, term);
  auto run = [&](Expr first, Extent length) {
    auto shifted = [&](Expr offset) { return term(first + offset); };
    return length.isOpen() ? inOrder(length, shifted) : sumOver(body, length, element, shifted);
  };
  auto block = [&](Expr number) { return run(number * longestRun, longestRun); };
  Expr sum = count.isOpen() ? inOrder(count / longestRun, block)
                            : sumOver(body, count / longestRun, element, block);
  Extent rest = count % longestRun;
  return rest == 0 ? sum : sum + run(body.integer(count - rest), rest);
}

SmallVector<Expr> positionIn(const Body &body, int64_t rank) {
  return llvm::map_to_vector(llvm::seq(rank), [&](int64_t d) { return body.index(d); });
}

Tensor castTo(const Tensor &x, DType type) {
  if (x.type == type)
    return x;
  if (type == DType::Float32 && isHalf(x.type))
    return {x.graph, x.value, type};
  if (isHalf(type))
    return fromStored(*x.graph, toStored({x.graph, castTo(x, DType::Float32).value, type}), type);
  Tensor result = mapTo(type, x, [&](ArrayRef<Expr> it) { return convert(it[0], x.type, type); });
  if (!isFloat(x.type) && !isFloat(type) && type != DType::Bool)
    x.graph->castFrom[result.value] = x.value;
  return result;
}

Tensor saturate(const Tensor &x, DType type) {
  double range = std::ldexp(1.0, bitsOf(type)), low = isUnsigned(type) ? 0 : -range / 2;
  return castTo(map(x, [&](Expr it) { return clamp(it, low, low + range - 1); }), type);
}

Tensor precisionOf(const Tensor &model, const Tensor &x) {
  return model.with(castTo(x, isHalf(model.type) ? DType::Float32 : model.type).value);
}

Tensor where(const Tensor &condition, const Tensor &ifTrue, const Tensor &ifFalse) {
  checkSameType(ifTrue, ifFalse);
  return mapTo(ifTrue.type, {condition, ifTrue, ifFalse},
               [](ArrayRef<Expr> it) { return select(isTrue(it[0]), it[1], it[2]); });
}

Tensor operator+(const Tensor &a, const Tensor &b) {
  return map(a, b, [](Expr x, Expr y) { return x + y; });
}

Tensor operator-(const Tensor &a, const Tensor &b) {
  return map(a, b, [](Expr x, Expr y) { return x - y; });
}

Tensor operator*(const Tensor &a, const Tensor &b) {
  return map(a, b, [](Expr x, Expr y) { return x * y; });
}

Tensor operator/(const Tensor &a, const Tensor &b) {
  return map(a, b, [&](Expr x, Expr y) { return quotient(a.type, x, y); });
}

Tensor operator+(const Tensor &a, double b) {
  return b == 0 ? a : map(a, [&](Expr x) { return x + b; });
}

Tensor operator*(const Tensor &a, double b) {
  return b == 1 ? a : map(a, [&](Expr x) { return x * b; });
}

Tensor operator/(const Tensor &a, double b) {
  return b == 1 ? a : map(a, [&](Expr x) { return quotient(a.type, x, x.like(b)); });
}

Tensor operator+(const Tensor &a, Extent b) {
  return b == 0 ? a : map(a, [&](Expr x) { return x + numberLike(x, a.type, b); });
}

Tensor operator*(const Tensor &a, Extent b) {
  return b == 1 ? a : map(a, [&](Expr x) { return x * numberLike(x, a.type, b); });
}

Tensor operator/(const Tensor &a, Extent b) {
  return b == 1 ? a : map(a, [&](Expr x) { return quotient(a.type, x, numberLike(x, a.type, b)); });
}

Tensor plus(const Tensor &x, const Tensor &bias) {
  return bias ? x + broadcast(bias, x.shape()) : x;
}

Tensor matmul(const Tensor &a, const Tensor &b) {
  checkSameType(a, b);
  const char *mismatch = "shapes {0} and {1} cannot be multiplied";
  if (a.rank() == 0 || b.rank() == 0)
    refuse(mismatch, toString(a.shape()), toString(b.shape()));
  if (int64_t axis = b.rank() == 1 ? 0 : -2; a.extent(-1) != b.extent(axis)) {
    require(*a.graph, isEqual(a.extent(-1), b.extent(axis)), mismatch, a.shape(), b.shape());
    Extent inner = simplerOf(a.extent(-1), b.extent(axis));
    return matmul(assumeShape(a, withExtent(a, -1, inner)),
                  assumeShape(b, withExtent(b, axis, inner)));
  }
  if (b.rank() == 1)
    return pick(matmul(a, unsqueeze(b, 1)), -1, 0);
  if (a.rank() == 1)
    return pick(matmul(unsqueeze(a, 0), b), -2, 0);
  // Sums of bytes are 32 bits wide, and ONNX's wrap around.
  if (elementOf(a.value).isInteger(8))
    return castTo(matmul(castTo(a, DType::Int32), castTo(b, DType::Int32)), a.type);
  return matmulOfMatrices(a, b);
}

} // namespace tenon::onnx
