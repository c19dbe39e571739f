// With zero points za and zw, a sum of products of dequantised bytes is their two scales times
//
//   sum (a - za)(w - zw)  =  sum a w  -  zw sum a  -  za sum (w - zw)
//
// The first term is an integer kernel. The second, which symmetric weights lack, is the same kernel
// with a weight of ones. The third does not depend on the elements of a: it is the zero point with
// which the sums are dequantised.
#include "ir/builders/Matrices.h"
#include "ir/weights/Constants.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"
#include "passes/quantization/IntegerWeight.h"
#include "passes/quantization/Numbers.h"
#include "passes/quantization/Signedness.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/TypeSwitch.h"

namespace tenon {
namespace {

/// A deeper product of floats stays one, since its sums could overflow 32 bits.
constexpr int64_t deepest = INT32_MAX / (255 * 255);

/// A sum over a larger window is left in floats: a depthwise kernel would store a weight for each
/// of its taps.
constexpr int64_t largestSummedWindow = 49;

/// How a convolution slides its window.
struct Geometry {
  Shape result;
  Integers strides, dilations, pads;
  int64_t groups;

  template <typename Op>
  static Geometry of(Op op, int64_t groups) {
    return {Shape(shapeOf(op)), Integers(op.getStrides()), Integers(op.getDilations()),
            Integers(op.getPads()), groups};
  }
};

/// `x` with the padding that `geometry` would read, which then has none. A kernel can pad only with
/// a constant.
Value padWithZeroPoint(const GraphBuilder &graph, const Quantized &x, ArrayRef<Extent> window,
                       Geometry &geometry) {
  Value padded = x.elements;
  Value filler = mapParameters(graph, x.zero, [&](ArrayRef<Expr> it) {
    return it[0].to<mlir::arith::TruncIOp>(elementOf(padded));
  });
  for (int64_t d = std::ssize(window); d-- > 0;) {
    Shape shape(shapeOf(padded));
    Extent before = std::exchange(geometry.pads[d], 0);
    Extent read = (geometry.result[d + 2] - 1) * geometry.strides[d] +
                  (window[d] - 1) * geometry.dilations[d] + 1;
    Extent after = maximum(read - before - shape[d + 2], 0);
    SmallVector<Value> parts{padded};
    if (shape[d + 2] = before; before != 0)
      parts.insert(parts.begin(), graph.broadcast(filler, shape));
    if (shape[d + 2] = after; after != 0)
      parts.push_back(graph.broadcast(filler, shape));
    padded = graph.concat(parts, d + 2);
  }
  return padded;
}

/// Gives each output channel the element of its group.
Value repeatForGroups(const GraphBuilder &graph, Value perGroup, ArrayRef<Extent> result) {
  Shape split(shapeOf(perGroup));
  if (split[1] == 1 || split[1] == result[1])
    return perGroup;
  split.insert(split.begin() + 2, 1);
  Value rows = graph.reshape(perGroup, split);
  split[2] = result[1] / split[1];
  return graph.reshape(graph.broadcast(rows, split), result);
}

Value times(const GraphBuilder &graph, Value a, Value b) {
  return mapParameters(graph, {a, b}, [](ArrayRef<Expr> it) { return it[0] * it[1]; });
}

/// The terms of the formula above. All but the first may be null, and broadcast to its shape.
struct Sums {
  Value products, excess;
  Value inputs, weightZero; ///< sum a, and zw
  Value weights, weightScale;

  Value dequantize(const GraphBuilder &graph, const Quantized &a) const {
    Value sums = products;
    if (excess)
      sums = graph.map(shapeOf(sums), {sums, excess}, {},
                       [](const Body &body) { return body.inputs[0] - body.inputs[1]; });
    if (weightZero)
      sums = graph.map(shapeOf(sums), {sums, inputs, weightZero}, {}, [](const Body &body) {
        return body.inputs[0] - body.inputs[1] * body.inputs[2];
      });
    Value zero = scalarOf(a.zero) == 0 ? a.zero : times(graph, a.zero, weights);
    Value scale = a.scale ? times(graph, a.scale, weightScale) : nullptr;
    return Quantized{sums, scale, zero}.dequantize(graph);
  }
};

class ProductBuilder {
public:
  explicit ProductBuilder(const Target &target) : target_(target) {}

  Value build(const GraphBuilder &graph, MatmulOp op) {
    Value lhs = op.getLhs(), rhs = op.getRhs();
    // A B = (B' A')', and only the second factor can be packed.
    if (isWeight(lhs) && !isWeight(rhs)) {
      Value swapped = multiply(graph, swapLastTwo(graph, rhs), swapLastTwo(graph, lhs));
      return swapped ? swapLastTwo(graph, swapped) : nullptr;
    }
    return multiply(graph, lhs, rhs);
  }

  Value build(const GraphBuilder &graph, ConvOp op) {
    std::optional<Quantized> w = Quantized::behind(graph, op.getWeight());
    auto isUniform = [&](int64_t d) { return w->isUniformAlong(d); };
    if (!w || !llvm::all_of(llvm::seq<int64_t>(1, rankOf(op)), isUniform))
      return nullptr;
    return convolve(graph, op.getInput(), op.getWeight(), *w,
                    Geometry::of(op, static_cast<int64_t>(op.getGroups())));
  }

  /// A sum pool is a depthwise convolution with ones. A global one is better off as a reduction.
  Value build(const GraphBuilder &graph, PoolOp op) {
    Extent channels = shapeOf(op)[1];
    if (op.getCombiner() != Combiner::Sum || !elementOf(op).isF32() || channels.isOpen() ||
        !rootOf(op.getInput()).getDefiningOp<DequantizeOp>() ||
        productOf(shapeOf(op).drop_front(2)) == 1 ||
        llvm::product_of(op.getWindow()) > largestSummedWindow)
      return nullptr;
    Shape shape{channels, 1};
    llvm::append_range(shape, op.getWindow());
    Quantized ones{onesOf(graph, shape), Numbers(1).asFloats(graph, rankOf(op)),
                   Numbers(0).asIntegers(graph, rankOf(op))};
    return convolve(graph, op.getInput(), ones.elements, ones, Geometry::of(op, channels.fixed()));
  }

private:
  static bool isWeight(Value factor) {
    auto op = rootOf(factor).getDefiningOp<DequantizeOp>();
    return op && viewConstant(op.getInput());
  }

  static bool fitsIntegers(const Quantized &a, const Quantized &w, Extent depth) {
    return a.hasBytes() && w.hasBytes() && (!a.scale || depth.highest() <= deepest);
  }

  /// x86 multiplies unsigned bytes by signed ones, and other processors two signed ones.
  Quantized asInput(const GraphBuilder &graph, const Quantized &a) const {
    return target_.device == Device::Cpu ? withSignedness(graph, a, target_.arch == "x86_64") : a;
  }

  /// Products that share `factor` share what is made of it.
  IntegerWeight asWeight(const GraphBuilder &graph, Value factor, const Quantized &w, int64_t begin,
                         int64_t end) {
    if (!viewConstant(w.elements))
      return IntegerWeight::of(graph, w, begin, end);
    IntegerWeight &known = weights_[{factor, begin, end}];
    if (!known.elements)
      known = IntegerWeight::of(graph, w, begin, end);
    return known;
  }

  Value multiply(const GraphBuilder &graph, Value lhs, Value rhs) {
    // A weight that the whole batch shares is prepared once.
    ArrayRef<Extent> shape = shapeOf(rhs);
    if (auto shared = rhs.getDefiningOp<BroadcastOp>();
        shared && shapeOf(shared.getInput()).take_back(2) == shape.take_back(2))
      rhs = shared.getInput();
    int64_t last = rankOf(lhs) - 1;
    std::optional<Quantized> given = Quantized::behind(graph, lhs),
                             w = Quantized::behind(graph, rhs);
    if (!given || !w || !fitsIntegers(*given, *w, shape[last - 1]) ||
        !given->isUniformAlong(last) || !w->isUniformAlong(last - 1))
      return nullptr;

    Quantized a = asInput(graph, *given);
    IntegerWeight weight = asWeight(graph, rhs, *w, last - 1, last);
    auto by = [&](Value bytes, Extent columns) -> Value {
      Shape whole(shape);
      whole.back() = columns;
      Value sums = graph.matmul(a.elements, graph.broadcast(bytes, whole));
      sums.getDefiningOp<MatmulOp>().setUnsignedInput(a.isUnsigned);
      return sums;
    };
    return Sums{.products = by(weight.elements, shape.back()),
                .excess = weight.excess ? by(weight.excess, shape.back()) : nullptr,
                .inputs = weight.zero ? by(onesOf(graph, {shape[last - 1], 1}), 1) : nullptr,
                .weightZero = weight.zero,
                .weights = weight.sums,
                .weightScale = w->scale}
        .dequantize(graph, a);
  }

  Value convolve(const GraphBuilder &graph, Value input, Value factor, const Quantized &w,
                 Geometry geometry) {
    Shape shape(shapeOf(factor));
    std::optional<Quantized> given = Quantized::behind(graph, input);
    if (!given || !given->isPerTensor() ||
        !fitsIntegers(*given, w, productOf(ArrayRef(shape).drop_front())))
      return nullptr;

    Quantized a = asInput(graph, *given);
    IntegerWeight weight = asWeight(graph, factor, w, 1, std::ssize(shape));
    std::optional<double> padding = scalarOf(a.zero);
    if (!padding)
      a.elements = padWithZeroPoint(graph, a, ArrayRef(shape).drop_front(2), geometry);
    auto by = [&](Value bytes) -> Value {
      Shape result = geometry.result;
      result[1] = shapeOf(bytes)[0];
      return ConvOp::create(graph.builder, graph.location,
                            tensorOf(result, graph.builder.getI32Type()), a.elements, bytes,
                            geometry.strides, geometry.dilations, geometry.pads, geometry.groups,
                            ValueRange(), a.isUnsigned, static_cast<int64_t>(padding.value_or(0)));
    };
    auto perChannel = [&](Value parameter) -> Value {
      Shape channels(shape.size(), 1);
      if (parameter)
        channels[1] = shapeOf(parameter)[0];
      return parameter ? graph.reshape(parameter, channels) : nullptr;
    };
    Sums sums{.products = by(weight.elements),
              .weightZero = perChannel(weight.zero),
              .weights = perChannel(weight.sums),
              .weightScale = perChannel(w.scale)};
    shape[0] = geometry.groups;
    if (weight.zero)
      sums.inputs = repeatForGroups(graph, by(onesOf(graph, shape)), geometry.result);
    return sums.dequantize(graph, a);
  }

  const Target &target_;
  llvm::DenseMap<std::tuple<Value, int64_t, int64_t>, IntegerWeight> weights_;
};

} // namespace

void formIntegerProducts(FuncOp function, const Target &target, ShouldStop shouldStop) {
  if (function.getOps<DequantizeOp>().empty())
    return;
  OpBuilder builder(function.getContext());
  ProductBuilder products(target);
  for (Fusible op : opsOf<Fusible>(function)) {
    if (!op.getEpilogue().empty() || shouldStop())
      continue;
    GraphBuilder graph = GraphBuilder::before(builder, op);
    Value integer = llvm::TypeSwitch<Operation *, Value>(op)
                        .Case<MatmulOp, ConvOp, PoolOp>(
                            [&](auto known) { return products.build(graph, known); })
                        .Default(Value());
    if (integer)
      op->getResult(0).replaceAllUsesWith(integer);
  }
  eliminateCommonSubexpressions(function);
}

} // namespace tenon
