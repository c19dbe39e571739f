// The shape rules of each op.
#include "ir/Compute.h"
#include "ir/SumType.h"
#include "ir/builders/Attention.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using mlir::LogicalResult;

namespace tenon {
namespace {

LogicalResult require(Operation *op, bool condition, StringRef rule) {
  return condition ? mlir::success() : op->emitOpError("needs ") << rule;
}

bool allHaveShape(ValueRange tensors, ArrayRef<Extent> shape) {
  return llvm::all_of(tensors, [&](Value tensor) { return shapeOf(tensor) == shape; });
}

LogicalResult verifyBody(Operation *op, Region &body, ArrayRef<Type> arguments, Type yielded) {
  if (!llvm::equal(body.getArgumentTypes(), arguments))
    return op->emitOpError("needs a body that takes (") << arguments << ")";
  auto yield = body.front().empty() ? nullptr : dyn_cast<YieldOp>(body.front().back());
  Type found = yield && yield.getValue() ? yield.getValue().getType() : Type();
  return require(op, yield && found == yielded, "a body that yields the result's element type");
}

/// The type of the values that `op` hands to its epilogue.
Type computedBy(Operation *op) {
  if (auto compute = dyn_cast<ComputeOp>(op))
    return termOf(compute).getType();
  Type element = elementOf(op->getOperand(0));
  return isa<MatmulOp, ConvOp>(op) ? sumTypeOf(element) : element;
}

LogicalResult verifyEpilogue(Operation *op, Region &region, ValueRange extras,
                             ArrayRef<Extent> shape) {
  Type computed = computedBy(op), stored = elementOf(op->getResult(0));
  if (region.empty())
    return require(op, extras.empty() && computed == stored, "an epilogue");
  if (!allHaveShape(extras, shape))
    return op->emitOpError("needs extras of the shape that the epilogue sees");
  SmallVector<Type> arguments{computed};
  llvm::append_range(arguments, llvm::map_range(extras, elementOf));
  return verifyBody(op, region, arguments, stored);
}

LogicalResult verifyFusible(Fusible op, bool condition, StringRef rule) {
  if (failed(require(op, condition, rule)))
    return mlir::failure();
  return verifyEpilogue(op, op.getEpilogue(), op.getExtras(), shapeOf(op->getResult(0)));
}

bool isAxisOf(uint64_t axis, Value tensor) { return axis < shapeOf(tensor).size(); }

bool multiplies(ArrayRef<Extent> lhs, ArrayRef<Extent> rhs, ArrayRef<Extent> result) {
  size_t rank = lhs.size();
  return rank >= 2 && rhs.size() == rank && result.size() == rank &&
         lhs.drop_back(2) == rhs.drop_back(2) && lhs.drop_back() == result.drop_back() &&
         lhs.back() == rhs[rank - 2] && rhs.back() == result.back();
}

template <typename Product>
LogicalResult verifyFactors(Product op) {
  Type element = elementOf(op->getOperand(0));
  if (element != elementOf(op->getOperand(1)))
    return op.emitOpError("needs factors of one element type");
  return require(op, !op.getUnsignedInput() || element.isInteger(8),
                 "factors of 8 bits for its input to be unsigned");
}

template <typename Op>
bool hasWindowAttributes(Op op) {
  ArrayRef<Extent> input = shapeOf(op.getInput()), result = shapeOf(op);
  size_t spatial = op.getStrides().size();
  auto positive = [](int64_t value) { return value > 0; };
  return spatial > 0 && input.size() == spatial + 2 && result.size() == input.size() &&
         input[0] == result[0] && op.getDilations().size() == spatial &&
         op.getPads().size() == spatial && llvm::all_of(op.getStrides(), positive) &&
         llvm::all_of(op.getDilations(), positive);
}

/// The shape of `cache` once each of its heads is repeated for those of `query` that share it.
Shape withHeadsOf(ArrayRef<Extent> query, Value cache) {
  Shape shape(shapeOf(cache));
  if (shape.size() < 3 || shape.size() != query.size() || shape.end()[-3] == 0)
    return shape;
  Extent &heads = shape.end()[-3];
  if (Extent group = query.end()[-3] / heads; group.isFixed())
    heads *= group;
  return shape;
}

/// The operands and attributes that only a decoder's attention has.
LogicalResult verifyDecoding(AttentionOp op) {
  ArrayRef<Extent> query = shapeOf(op.getQuery());
  bool hasHeads = query.size() > 2;
  Shape queries(query.drop_back(hasHeads ? 3 : 2));
  queries.push_back(query.end()[-2]);
  auto fits = [](Value tensor, ArrayRef<Extent> shape) {
    return !tensor || shapeOf(tensor) == shape;
  };
  if (!fits(op.getStarts(), queries) || !fits(op.getEnds(), queries))
    return op.emitOpError("needs a start and an end for each query");
  if (!fits(op.getSinks(), hasHeads ? query.end()[-3] : 1))
    return op.emitOpError("needs a sink for each head");
  if (Value cosines = op.getCosines(), sines = op.getSines(); cosines || sines) {
    bool arePaired = cosines && sines && cosines.getType() == sines.getType();
    if (!arePaired || rankOf(cosines) == 0 || shapeOf(cosines).drop_back() != ArrayRef(queries) ||
        !isSurelyAtMost(2 * shapeOf(cosines).back(), query.back()))
      return op.emitOpError("needs cosines and sines for each query, of pairs that it has");
  }
  if (isPartial(op) && (!op.getEnds() || op.getSinks() || query.end()[-2].highest() >= manyQueries))
    return op.emitOpError("needs few queries, their ends and no sinks to be partial");
  Type stored = elementOf(op.getKeys());
  bool isStoredRightly = op.getHalfFloat() ? bytesOf(stored) == 2 && elementOf(op).isF32()
                                           : stored == elementOf(op.getQuery());
  return require(op, isStoredRightly && stored == elementOf(op.getValues()),
                 "keys and values of the query's type, or else of its half float");
}

} // namespace

LogicalResult ReshapeOp::verify() {
  // That open counts agree may be known only to a `tenon.require`.
  Extent excess = productOf(shapeOf(getInput())) - productOf(shapeOf(*this));
  return require(*this, excess.lowest() <= 0 && excess.highest() >= 0,
                 "as many elements out as in");
}

LogicalResult TransposeOp::verify() {
  ArrayRef<int64_t> order = getPermutation();
  ArrayRef<Extent> input = shapeOf(getInput());
  return require(*this,
                 order.size() == input.size() && mlir::isPermutationVector(order) &&
                     shapeOf(*this) == ArrayRef(mlir::applyPermutation(input, order)),
                 "a permutation that gives the result's shape");
}

LogicalResult SliceOp::verify() {
  ArrayRef<Extent> input = shapeOf(getInput()), result = shapeOf(*this);
  bool fits = llvm::all_equal({input.size(), result.size(), getStarts().size(), getSteps().size()});
  for (auto [extent, count, start, step] : llvm::zip(input, result, getStarts(), getSteps())) {
    Extent last = start + (count - 1) * step;
    if (isFixed({extent, count, start}))
      fits &= count == 0 || (minimum(start, last) >= 0 && maximum(start, last) < extent);
  }
  return require(*this, fits, "a range inside the input");
}

LogicalResult BroadcastOp::verify() {
  bool fits = rankOf(getInput()) == rankOf(*this);
  for (auto [from, to] : llvm::zip(shapeOf(getInput()), shapeOf(*this)))
    fits &= from == to || from == 1;
  return require(*this, fits, "equal ranks, and only extents of 1 to grow");
}

LogicalResult ConcatOp::verify() {
  bool fits = isAxisOf(getAxis(), *this);
  Shape expected(shapeOf(*this));
  Extent total = 0;
  for (Value input : getInputs()) {
    if (!(fits &= rankOf(input) == rankOf(*this)))
      break;
    total += expected[getAxis()] = shapeOf(input)[getAxis()];
    fits &= shapeOf(input) == ArrayRef(expected);
  }
  return require(*this, fits && total == shapeOf(*this)[getAxis()], "inputs that tile the result");
}

LogicalResult MapOp::verify() {
  if (!allHaveShape(getInputs(), shapeOf(*this)))
    return emitOpError("needs inputs of the result's shape");
  auto arguments = llvm::map_to_vector(getInputs(), elementOf);
  llvm::append_range(arguments, getTables().getTypes());
  return verifyBody(*this, getBody(), arguments, elementOf(*this));
}

LogicalResult ProgramOp::verify() {
  SmallVector<Type> arguments(getOperandTypes());
  llvm::append_range(arguments, getResultTypes());
  return verifyBody(*this, getBody(), arguments, Type());
}

LogicalResult ReadOp::verify() {
  return require(*this, getIndices().size() == shapeOf(getTable()).size(),
                 "one index for each dimension");
}

LogicalResult WriteOp::verify() {
  return require(*this, getIndices().size() == shapeOf(getTable()).size(),
                 "one index for each dimension");
}

LogicalResult MatmulOp::verify() {
  if (failed(verifyFactors(*this)))
    return mlir::failure();
  return verifyFusible(*this, multiplies(shapeOf(getLhs()), shapeOf(getRhs()), shapeOf(*this)),
                       "[..., M, K] by [..., K, N] to give [..., M, N]");
}

LogicalResult ConvOp::verify() {
  auto padding = static_cast<int64_t>(getPadValue());
  bool isByte = getUnsignedInput() ? llvm::isUInt<8>(padding) : llvm::isInt<8>(padding);
  if (failed(verifyFactors(*this)) ||
      failed(require(*this, elementOf(getInput()).isInteger(8) ? isByte : padding == 0,
                     "a pad value of 0, or one that its 8-bit input can hold")))
    return mlir::failure();
  ArrayRef<Extent> input = shapeOf(getInput()), weight = shapeOf(getWeight());
  auto groups = static_cast<int64_t>(getGroups());
  return verifyFusible(*this,
                       hasWindowAttributes(*this) && weight.size() == input.size() && groups > 0 &&
                           weight[1] * groups == input[1] && weight[0] % groups == 0 &&
                           weight[0] == shapeOf(*this)[1],
                       "channels and window attributes that agree with its shapes");
}

LogicalResult PoolOp::verify() {
  return verifyFusible(*this,
                       hasWindowAttributes(*this) && getWindow().size() == getStrides().size() &&
                           shapeOf(getInput())[1] == shapeOf(*this)[1],
                       "channels and window attributes that agree with its shapes");
}

LogicalResult ReduceOp::verify() {
  Shape expected(shapeOf(getInput()));
  bool fits = isAxisOf(getAxis(), getInput());
  if (fits)
    expected[getAxis()] = 1;
  return verifyFusible(*this, fits && shapeOf(*this) == ArrayRef(expected),
                       "a result of extent 1 along an axis of the input");
}

LogicalResult ComputeOp::verify() {
  Block &body = getBody().front();
  if (body.empty() || body.back().getNumOperands() != 1)
    return emitOpError("needs a body that yields a term");
  auto arguments = llvm::map_to_vector(getInputs(), elementOf);
  llvm::append_range(arguments, getTables().getTypes());
  if (failed(verifyBody(*this, getBody(), arguments, computedBy(*this))))
    return mlir::failure();
  size_t dimensions = 0, axes = shapeOf(*this).size() + getReduction().size();
  bool fits = rankOf(*this) > 0 && getFills().size() == getInputs().size();
  for (auto [input, fill] : llvm::zip(getInputs(), getFills())) {
    dimensions += shapeOf(input).size();
    auto number = dyn_cast<mlir::TypedAttr>(fill);
    fits &= !number || number.getType() == elementOf(input);
  }
  fits &= getOffsets().size() == dimensions && getCoefficients().size() == dimensions * axes;
  return verifyFusible(*this, fits,
                       "a result that is no scalar, and a whole access for each input");
}

LogicalResult SoftmaxOp::verify() {
  return verifyFusible(*this,
                       isAxisOf(getAxis(), *this) && allHaveShape(getInput(), shapeOf(*this)),
                       "an axis of the input, and its shape");
}

LogicalResult NormalizeOp::verify() {
  return verifyFusible(*this,
                       isAxisOf(getAxis(), *this) && allHaveShape(getInput(), shapeOf(*this)),
                       "an axis of the input, and its shape");
}

LogicalResult AttentionOp::verify() {
  ArrayRef<Extent> query = shapeOf(getQuery());
  Shape scores(query);
  if (!scores.empty() && rankOf(getKeys()) > 0)
    scores.back() = shapeOf(getKeys()).back();
  Shape weighted(shapeOf(*this));
  if (isPartial(*this) && !weighted.empty())
    weighted.back() -= 2;
  if (!multiplies(query, withHeadsOf(query, getKeys()), scores) ||
      !multiplies(scores, withHeadsOf(query, getValues()), weighted) ||
      shapeOf(getKeys()).drop_back(2) != shapeOf(getValues()).drop_back(2))
    return emitOpError("needs [..., M, D], [..., D, L] and [..., L, E] to give [..., M, E]");
  if (failed(verifyDecoding(*this)))
    return mlir::failure();
  return verifyEpilogue(*this, getScore(), getExtras(), scores);
}

} // namespace tenon
