// What lies between some dequantises and a quantise is often linear, but for a clip at its end: a
// layer's scales and bias, a residual sum, a ReLU. All of that becomes
//
//   quantize(x1 * c1 + x2 * c2 + ... + shift)
//
// on the integers x, with a scale of 1 and a range that does the clipping.
#include "ir/builders/Conversions.h"
#include "ir/weights/Constants.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"
#include "passes/quantization/Numbers.h"
#include "passes/quantization/Quantized.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

namespace arith = mlir::arith;

namespace tenon {
namespace {

/// How far the search goes, which also bounds the terms.
constexpr int mostMaps = 6;
constexpr size_t mostTerms = 4, mostScalarOps = 8;
constexpr int64_t mostNumbers = 1 << 20;

/// In steps of the result. Up to here float32 cancels a shift to within a thousandth of a step; a
/// larger one is taken off the integers.
constexpr double largestFloatShift = 4096;

/// (tensor - zero) * scale, where the tensor may also be floats.
struct Term {
  Value tensor;
  bool isUnsigned = false;
  Numbers zero = 0, scale = 1;
};

/// clamp(the terms + shift, low, high)
struct Linear {
  SmallVector<Term, 2> terms;
  Numbers shift;
  double low = -HUGE_VAL, high = HUGE_VAL;

  bool isClipped() const { return low > -HUGE_VAL || high < HUGE_VAL; }

  Linear operator*(const Numbers &factor) const {
    Linear product{terms, shift * factor};
    for (Term &term : product.terms)
      term.scale = term.scale * factor;
    return product;
  }

  Linear operator+(const Linear &other) const {
    Linear sum{terms, shift + other.shift};
    llvm::append_range(sum.terms, other.terms);
    return sum;
  }
};

/// How many numbers it takes to hold any of those of `a` and `b` combined. Parameters along
/// different dimensions multiply in size.
int64_t combinedCount(const Linear &a, const Linear &b) {
  Integers shape;
  auto include = [&](const Numbers &numbers) {
    shape.resize(std::max(shape.size(), numbers.shape().size()), 1);
    for (auto [extent, own] : llvm::zip(shape, numbers.shape()))
      extent = std::max(extent, own);
  };
  for (const Linear *form : {&a, &b}) {
    include(form->shift);
    for (const Term &term : form->terms) {
      include(term.zero);
      include(term.scale);
    }
  }
  return llvm::product_of(shape);
}

std::optional<Linear> clip(Operation *op, Linear x, const Linear &bound) {
  std::optional<double> limit = bound.shift.scalar();
  if (!bound.terms.empty() || bound.isClipped() || !limit || std::isnan(*limit))
    return std::nullopt;
  for (double *end : {&x.low, &x.high})
    *end = isa<arith::MaximumFOp>(op) ? std::max(*end, *limit) : std::min(*end, *limit);
  return x;
}

std::optional<Linear> apply(Operation *op, const Linear &a, const Linear &b) {
  if (isa<arith::MaximumFOp, arith::MinimumFOp>(op))
    return b.terms.empty() ? clip(op, a, b) : clip(op, b, a);
  if (a.isClipped() || b.isClipped() || combinedCount(a, b) > mostNumbers ||
      a.terms.size() + b.terms.size() > mostTerms)
    return std::nullopt;
  if (isa<arith::AddFOp>(op))
    return a + b;
  if (isa<arith::SubFOp>(op))
    return a + b * -1;
  if (isa<arith::MulFOp>(op) && (a.terms.empty() || b.terms.empty()))
    return b.terms.empty() ? a * b.shift : b * a.shift;
  if (isa<arith::DivFOp>(op) && b.terms.empty())
    return a * (1 / b.shift);
  return std::nullopt;
}

Linear linearFormOf(const GraphBuilder &graph, Value tensor, Operation *user, int maps);

std::optional<Linear> linearFormOfMap(const GraphBuilder &graph, MapOp map, int maps) {
  Block &body = map.getBody().front();
  if (!isElementwise(map) || body.getOperations().size() > mostScalarOps)
    return std::nullopt;
  llvm::DenseMap<Value, Linear> forms;
  for (auto [argument, input] : llvm::zip(body.getArguments(), map.getInputs())) {
    if (!argument.getType().isF32())
      return std::nullopt;
    forms[argument] = linearFormOf(graph, input, map, maps);
  }
  for (Operation &op : body.without_terminator()) {
    std::optional<Linear> form;
    if (mlir::FloatAttr number; mlir::matchPattern(&op, mlir::m_Constant(&number)))
      form = Linear{{}, number.getValueAsDouble()};
    else if (op.getNumOperands() == 2)
      form = apply(&op, forms[op.getOperand(0)], forms[op.getOperand(1)]);
    if (!form)
      return std::nullopt;
    forms[op.getResult(0)] = *form;
  }
  return forms[body.getTerminator()->getOperand(0)];
}

std::optional<Linear> linearFormOf(const Quantized &x) {
  std::optional<Numbers> scale = x.scale ? Numbers::of(x.scale) : std::nullopt;
  std::optional<Numbers> zero = x.zero ? Numbers::of(x.zero) : std::nullopt;
  if (!scale || !zero)
    return std::nullopt;
  if (std::optional<Numbers> elements = Numbers::of(x.elements, x.isUnsigned))
    return Linear{{}, (*elements - *zero) * *scale};
  return Linear{{{x.elements, x.isUnsigned, *zero, *scale}}};
}

/// At worst, the tensor is its own term.
Linear linearFormOf(const GraphBuilder &graph, Value tensor, Operation *user, int maps) {
  std::optional<Linear> form;
  auto map = tensor.getDefiningOp<MapOp>();
  if (std::optional<Numbers> constant = Numbers::of(tensor))
    form = Linear{{}, *constant};
  else if (std::optional<Quantized> x = Quantized::behind(graph, tensor))
    form = linearFormOf(*x);
  else if (map && maps > 0 && isOnlyUsedBy(tensor, user))
    form = linearFormOfMap(graph, map, maps - 1);
  return form.value_or(Linear{{{tensor}}});
}

/// Whether `tensor` is computed from quantised integers. Other floats are divided by the scale just
/// as the model says, which a multiplication may miss by a step.
bool comesFromIntegers(Value tensor, int maps = mostMaps) {
  Operation *producer = rootOf(tensor).getDefiningOp();
  if (auto dequantize = llvm::dyn_cast_or_null<DequantizeOp>(producer))
    return dequantize.getZero() && !viewConstant(dequantize.getInput());
  return maps > 0 && isElementwise(producer) &&
         llvm::any_of(producer->getOperands(),
                      [&](Value input) { return comesFromIntegers(input, maps - 1); });
}

/// How far from 0 the sums of an integer product can be, if `tensor` holds them.
std::optional<double> boundOfSums(Value tensor) {
  Operation *product = rootOf(tensor).getDefiningOp();
  if (!llvm::isa_and_nonnull<MatmulOp, ConvOp>(product) ||
      !elementOf(product->getOperand(0)).isInteger(8))
    return std::nullopt;
  ArrayRef<Extent> weight = shapeOf(product->getOperand(1));
  Extent depth = isa<ConvOp>(product) ? productOf(weight.drop_front()) : weight.end()[-2];
  return static_cast<double>(depth.highest()) * 255 * 128;
}

/// Gives `term` the zero point that is cheapest and still accurate, and `shift` the difference.
void chooseZeroPoint(Term &term, Numbers &shift) {
  Numbers total = shift - term.zero * term.scale, zero = term.zero;
  std::optional<double> bound = boundOfSums(term.tensor);
  if ((bound ? total : total - shift).largest() <= largestFloatShift)
    zero = 0;
  else if (double room = INT32_MAX - bound.value_or(HUGE_VAL); room > 0)
    zero = total.combined(term.scale, [&](double all, double scale) {
      return scale == 0 ? 0 : std::clamp(std::round(-all / scale), -room, room);
    });
  shift = total + zero * term.scale;
  term.zero = zero;
}

/// a * b + c, which a target may round only once.
Expr multiplyAdd(Expr a, Expr b, Expr c) {
  constexpr auto fusible = arith::FastMathFlags::contract;
  Value product = arith::MulFOp::create(a.builder(), a.location(), a, b, fusible);
  return a.with(arith::AddFOp::create(a.builder(), a.location(), product, c, fusible));
}

Value build(const GraphBuilder &graph, const Linear &form, ArrayRef<Extent> shape) {
  auto rank = std::ssize(shape);
  SmallVector<Value> inputs;
  for (const Term &term : form.terms)
    inputs.append(
        {term.tensor, term.zero.asIntegers(graph, rank), term.scale.asFloats(graph, rank)});
  inputs.push_back(form.shift.asFloats(graph, rank));
  return graph.map(shape, inputs, {}, [&](const Body &body) {
    Expr sum = body.inputs.back();
    for (auto [i, term] : llvm::enumerate(form.terms)) {
      Expr x = body.inputs[3 * i], zero = body.inputs[3 * i + 1], scale = body.inputs[3 * i + 2];
      if (!x.isFloat())
        x = (widenInteger(x, term.isUnsigned) - zero).to<arith::SIToFPOp>(sum.type());
      sum = multiplyAdd(x, scale, sum);
    }
    return sum;
  });
}

bool fitsFloat32(const Linear &form) {
  auto fits = [](const Numbers &it) { return it.largest() <= std::numeric_limits<float>::max(); };
  return fits(form.shift) &&
         llvm::all_of(form.terms, [&](const Term &it) { return fits(it.scale); });
}

/// The nodes of `op`, and of the maps that only it needs.
void collectFolded(Operation *op, SmallVector<Operation *> &folded, int maps = mostMaps) {
  folded.push_back(op);
  for (Value input : op->getOperands())
    if (Operation *map = input.getDefiningOp(); maps > 0 && isElementwise(map) && input.hasOneUse())
      collectFolded(map, folded, maps - 1);
}

void foldInto(OpBuilder &builder, QuantizeOp op) {
  std::optional<double> scale = scalarOf(op.getScale()), zero = scalarOf(op.getZero());
  if (!scale || !zero || !(*scale > 0) || !comesFromIntegers(op.getInput()))
    return;
  SmallVector<Operation *> folded;
  collectFolded(op, folded);
  builder.setInsertionPoint(op);
  GraphBuilder graph(builder, locationOf(folded));
  Linear real = linearFormOf(graph, op.getInput(), op, mostMaps), steps = real * (1 / *scale);
  if (!fitsFloat32(steps))
    return;
  for (Term &term : steps.terms)
    chooseZeroPoint(term, steps.shift);

  auto quantized = [&](double bound) {
    double step = std::nearbyint(static_cast<float>(bound) / static_cast<float>(*scale));
    return static_cast<int32_t>(std::clamp<double>(step + *zero, op.getLow(), op.getHigh()));
  };
  op.replaceAllUsesWith(QuantizeOp::create(builder, op.getLoc(), op.getType(),
                                           build(graph, steps, shapeOf(op)),
                                           Numbers(1).asFloats(graph, rankOf(op)), op.getZero(),
                                           quantized(real.low), quantized(real.high))
                            .getResult());
  eraseWithOperands(op);
}

} // namespace

void foldRequantization(FuncOp function) {
  OpBuilder builder(function.getContext());
  for (QuantizeOp op : opsOf<QuantizeOp>(function))
    foldInto(builder, op);
  eliminateDeadCode(function);
}

} // namespace tenon
