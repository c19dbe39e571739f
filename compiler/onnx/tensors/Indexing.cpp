#include "compiler/onnx/tensors/Indexing.h"

#include "compiler/onnx/sizes/Requirements.h"
#include "compiler/onnx/sizes/Values.h"
#include "compiler/onnx/tensors/Kernels.h"
#include "compiler/onnx/tensors/Known.h"
#include "compiler/onnx/tensors/Views.h"

namespace tenon::onnx {
namespace {

/// Known indices up to this many are looked at while importing.
constexpr int64_t mostInspected = 1 << 16;

bool isInspectable(const Tensor &indices) {
  return isKnown(indices) && indices.count() <= mostInspected;
}

/// Records `limit` on the model's input, if any, of which `indices` are a view or a cast.
void limitSource(const Tensor &indices, int64_t limit) {
  Graph &graph = *indices.graph;
  Value source = rootOf(indices.value);
  while (Value earlier = graph.castFrom.lookup(source))
    source = rootOf(earlier);
  auto input = dyn_cast<mlir::BlockArgument>(source);
  if (!input)
    return;
  mlir::DictionaryAttr &attributes = graph.inputAttributes[input.getArgNumber()];
  if (auto other = attributes.getAs<mlir::IntegerAttr>(port::limit))
    limit = std::min(limit, other.getInt());
  mlir::NamedAttrList changed(attributes);
  changed.set(port::limit, graph.builder.getI64IntegerAttr(limit));
  attributes = changed.getDictionary(input.getContext());
}

/// The elements of `x` as numbers or formulas, if they are few and follow from sizes.
std::optional<Shape> inspect(const Tensor &x) {
  return isInspectable(x) ? knownExtents(x) : extentsIfKnown(x);
}

/// `checked`, for indices that the host can check in place of a kernel.
Tensor checkedAsSizes(const Tensor &x, Extent low, Extent high, Extent wrap, StringRef role) {
  Graph &graph = *x.graph;
  auto check = [&](Extent number) {
    require(graph, isBetween(number, low, high), "{0} is {1}, outside [{2}, {3}]", role, number,
            low, high);
  };
  if (std::optional<Series> series = seriesOf(x)) {
    Extent count = productOf(series->shape), last = series->start + (count - 1) * series->step;
    auto [least, most] =
        series->step > 0 ? std::pair(series->start, last) : std::pair(last, series->start);
    if (!isSurelyAtMost(0, least) || !isSurelyAtMost(low, least))
      return {};
    require(graph, isAtMost(most, high).unlessEqual(count, 0), "{0} is {1}, outside [{2}, {3}]",
            role, most, low, high);
    return castTo(x, DType::Int64);
  }
  std::optional<Shape> numbers = inspect(x);
  if (!numbers || numbers->empty())
    return {};
  if (isFixed(*numbers)) {
    auto [least, most] = std::ranges::minmax(*numbers);
    check(least);
    check(most);
    if (least < 0 && wrap.isOpen() && x.count() > limits::rank)
      return map(castTo(x, DType::Int64), [&](Expr it) { return select(it < 0, it + wrap, it); });
  } else {
    llvm::for_each(*numbers, check);
  }
  for (Extent &number : *numbers)
    number = ifEqual(minimum(number, 0), 0, number, number + wrap);
  return reshape(constant(graph, *numbers), x.shape());
}

/// Checks that `x` is in [low, high], and adds `wrap` where it is negative.
Tensor checked(const Tensor &x, Extent low, Extent high, Extent wrap, StringRef role) {
  require(!isFloat(x.type), "{0} must be an integer, but is {1}", role, nameOf(x.type));
  Graph &graph = *x.graph;
  // Indices are often as many as the positions, or a multiple, and then there are none to check.
  Extent positions = high + 1;
  if (positions.isFixed() || x.count() % positions != 0 || !isSurelyAtMost(low, 0))
    require(graph, isAtLeast(high - low, 0).unlessEqual(x.count(), 0),
            "it indexes an axis that is empty");
  if (Tensor indices = checkedAsSizes(x, low, high, wrap, role))
    return indices;
  // Seeded inputs have the typical sizes.
  limitSource(x, std::max<int64_t>(high.typical() + 1, 1));
  std::string message = llvm::formatv("{0} is out of range: it must be in [{1}, {2}]", role,
                                      toString(low), toString(high));
  return mapTo(DType::Int64, x, [&](ArrayRef<Expr> it) {
    Expr given = convert(it[0], x.type, DType::Int64), inside = clamp(given, low, high);
    CheckOp::create(graph.builder, graph.location, equal(given, inside), message);
    return select(inside < 0, inside + wrap, inside);
  });
}

/// The gather as a slice, if `indices` are known to be evenly spaced.
Tensor sliceAt(const Tensor &x, const Tensor &indices, int64_t axis) {
  if (std::optional<Shape> only = indices.count() == 1 ? extentsIfKnown(indices) : std::nullopt)
    return regroup(slice(x, axis, only->front(), 1), axis, axis + 1, indices.shape());
  if (std::optional<Series> series = seriesOf(indices)) {
    Tensor line = slice(x, axis, series->start, productOf(series->shape), series->step);
    Shape shape =
        joined(x.shape().take_front(axis), indices.shape(), x.shape().drop_front(axis + 1));
    return broadcast(regroup(line, axis, axis + 1, series->shape), shape);
  }
  if (indices.count() == 0 || !isInspectable(indices))
    return {};
  Integers numbers = knownIntegers(indices);
  int64_t step = numbers.size() > 1 ? numbers[1] - numbers[0] : 1;
  for (size_t i = 1; i < numbers.size(); ++i)
    if (numbers[i] - numbers[i - 1] != step)
      return {};
  Tensor taken = step == 0 ? repeat(slice(x, axis, numbers[0], 1), axis, indices.count())
                           : slice(x, axis, numbers[0], indices.count(), step);
  return regroup(taken, axis, axis + 1, indices.shape());
}

} // namespace

Tensor checkIndices(const Tensor &indices, Extent extent) {
  return checked(indices, -extent, extent - 1, extent, "an index");
}

Tensor checkBetween(const Tensor &x, Extent low, Extent high, StringRef role) {
  return checked(x, low, high, 0, role);
}

Tensor checkCoordinates(const Tensor &indices, ArrayRef<Extent> shape) {
  Tensor position = fill(*indices.graph, DType::Int64, indices.shape().drop_back(), 0);
  for (auto [d, extent] : llvm::enumerate(shape))
    position = position * extent + checkIndices(pick(indices, -1, static_cast<int64_t>(d)), extent);
  return position;
}

Tensor gather(const Tensor &x, const Tensor &indices, int64_t axis) {
  axis = x.axis(axis);
  if (Tensor view = sliceAt(x, indices, axis))
    return view;
  ArrayRef<Extent> trailing = x.shape().drop_front(axis + 1);
  Shape shape = joined(x.shape().take_front(axis), indices.shape(), trailing);
  Tensor aligned = reshape(indices, joined(indices.shape(), Shape(trailing.size(), 1)));
  return generate(*x.graph, x.type, shape, aligned, x, [&](const Body &body) {
    SmallVector<Expr> position;
    for (int64_t d = 0; d < x.rank(); ++d)
      position.push_back(d == axis ? body.inputs[0]
                                   : body.index(d < axis ? d : d + indices.rank() - 1));
    return body.read(body.tables[0], position);
  });
}

Tensor gatherElements(const Tensor &x, const Tensor &indices, int64_t axis) {
  axis = x.axis(axis);
  checkRank(indices, x.rank(), "the indices");
  for (int64_t d = 0; d < x.rank(); ++d)
    if (d != axis)
      require(*x.graph, isAtMost(indices.extent(d), x.extent(d)),
              "indices of shape {0} reach beyond data of shape {1}", indices.shape(), x.shape());
  return generate(*x.graph, x.type, indices.shape(), indices, x, [&](const Body &body) {
    SmallVector<Expr> position;
    for (int64_t d = 0; d < x.rank(); ++d)
      position.push_back(d == axis ? body.inputs[0] : body.index(d));
    return body.read(body.tables[0], position);
  });
}

Tensor scatterRows(const Tensor &x, const Tensor &rows, const Tensor &updates,
                   function_ref<Expr(Expr old, Expr update)> join) {
  checkSameType(x, updates);
  if (updates.count() == 0)
    return x;
  Extent width = x.extent(2);
  // Flat, so that the copy is one long loop however narrow the rows are.
  Tensor flat = merge(x, 1, 3);
  ResultType type{x.type, Shape(flat.shape())};
  Tensor y = program(x.extent(0), {flat, rows, updates}, type, [&](const Body &body) {
    Expr batch = body.index(0);
    Value result = body.tables[3];
    forEach(body, flat.extent(1), [&](Expr offset) {
      body.write(body.read(body.tables[0], {batch, offset}), result, {batch, offset});
    });
    forEach(body, rows.extent(1), [&](Expr m) {
      Expr start = body.read(body.tables[1], {batch, m}) * width;
      auto update = [&](Expr column) {
        Expr offset = start + column, old = body.read(result, {batch, offset});
        body.write(join(old, body.read(body.tables[2], {batch, m, column})), result,
                   {batch, offset});
      };
      if (width == 1)
        return update(body.integer(0));
      forEach(body, width, update);
    });
  })[0];
  return reshape(y, x.shape());
}

} // namespace tenon::onnx
