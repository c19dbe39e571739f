// Which `tenon.*` attributes there are, what may carry each, and how it must fit its carrier.
#include "ir/Attributes.h"
#include "ir/ControlFlow.h"
#include "ir/Exactness.h"
#include "ir/HalfStorage.h"
#include "ir/Places.h"
#include "ir/Quantization.h"
#include "ir/Seed.h"
#include "ir/State.h"
#include "ir/builders/Attention.h"
#include "ir/weights/WeightBounds.h"
#include "ir/weights/WellScaled.h"

#include "llvm/ADT/StringExtras.h"

using mlir::Attribute;
using mlir::LogicalResult;
using mlir::success;

namespace tenon {
namespace {

/// One attribute, where it was found.
struct Use {
  Operation *op;
  StringRef name;
  Attribute value;
  Type port; ///< the type of the function's argument or result that has it, if one does

  mlir::InFlightDiagnostic needs() const { return op->emitOpError("needs '") << name << "' "; }

  LogicalResult require(bool holds, StringRef rule) const {
    return holds ? success() : needs() << rule;
  }
};

LogicalResult verifyUnit(const Use &use) {
  return use.require(isa<mlir::UnitAttr>(use.value), "to have no value");
}

LogicalResult verifyString(const Use &use) {
  return use.require(isa<mlir::StringAttr>(use.value), "to be a string");
}

LogicalResult verifyStrings(const Use &use) {
  auto array = dyn_cast<mlir::ArrayAttr>(use.value);
  return use.require(array && llvm::all_of(array, llvm::IsaPred<mlir::StringAttr>),
                     "to be an array of strings");
}

/// Null unless `value` is an i64 that is not negative.
std::optional<int64_t> toCount(Attribute value) {
  auto number = llvm::dyn_cast_or_null<mlir::IntegerAttr>(value);
  if (!number || !number.getType().isSignlessInteger(64) || number.getInt() < 0)
    return std::nullopt;
  return number.getInt();
}

LogicalResult verifyCount(const Use &use) {
  return use.require(toCount(use.value).has_value(), "to be an i64 that is not negative");
}

LogicalResult verifySchedule(const Use &use) {
  return use.require(isa<ScheduleAttr>(use.value), "to be a #tenon.schedule");
}

//===--- Layouts and places ---------------------------------------------------------------===//

/// One past the highest offset of a layout that is not empty. Null unless each factor steps over
/// all those of smaller stride, so that every element has an offset of its own.
std::optional<Extent> endOf(const Layout &layout) {
  SmallVector<Factor, 8> all;
  for (const Factors &factors : layout.dimensions)
    llvm::append_range(all, factors);
  llvm::sort(all, [](Factor a, Factor b) { return orderOf(a.stride) < orderOf(b.stride); });
  Extent span = 1;
  for (Factor factor : all) {
    if (factor.stride == 0 || isSurelyBelow(factor.stride, span))
      return std::nullopt;
    span += factor.reach();
  }
  return layout.offset + span;
}

/// Only a view may repeat or reverse elements, and a view carries no layout.
LogicalResult verifyLayoutOf(const Use &use, const Layout &layout, Type type) {
  if (!hasExtents(type) || Shape(shapeOf(type)) != layout.shape())
    return use.needs() << "to have the shape of " << type;
  return use.require(productOf(shapeOf(type)) == 0 || endOf(layout),
                     "to give each element an offset of its own, with positive strides");
}

LogicalResult verifyPortLayout(const Use &use) {
  std::optional<Layout> layout = toLayout(use.value);
  if (!layout)
    return use.needs() << "to be a #tenon.layout";
  return verifyLayoutOf(use, *layout, use.port);
}

/// Null unless `value` is an array with one `Attr` for each result of `op`.
template <typename Attr>
mlir::ArrayAttr perResult(Operation *op, Attribute value) {
  auto array = llvm::dyn_cast_or_null<mlir::ArrayAttr>(value);
  bool fits =
      array && array.size() == op->getNumResults() && llvm::all_of(array, llvm::IsaPred<Attr>);
  return fits ? array : nullptr;
}

LogicalResult verifyResultLayouts(const Use &use) {
  mlir::ArrayAttr layouts = perResult<LayoutAttr>(use.op, use.value);
  if (!layouts)
    return use.needs() << "to list a #tenon.layout for each result";
  for (auto [layout, type] : llvm::zip(layouts.getAsRange<LayoutAttr>(), use.op->getResultTypes()))
    if (failed(verifyLayoutOf(use, layout.getValue(), type)))
      return mlir::failure();
  return success();
}

LogicalResult verifyPreferences(const Use &use) {
  auto preferences = dyn_cast<LayoutPreferencesAttr>(use.value);
  if (!preferences)
    return use.needs() << "to be a #tenon.layout_preferences";
  auto verifyFirst = [&](LayoutAttr layout, ValueRange tensors) -> LogicalResult {
    if (!layout)
      return success();
    if (tensors.empty())
      return use.needs() << "to name only tensors that the op has";
    return verifyLayoutOf(use, layout.getValue(), tensors.front().getType());
  };
  return success(succeeded(verifyFirst(preferences.getResult(), use.op->getResults())) &&
                 succeeded(verifyFirst(preferences.getInput(), use.op->getOperands())));
}

LogicalResult verifyArenaBytes(const Use &use) {
  return isa<ExtentsAttr>(use.value) ? success() : verifyCount(use);
}

LogicalResult verifyRange(const Use &use) {
  auto range = dyn_cast<ExtentsAttr>(use.value);
  return use.require(range && range.getValue().size() == 2, "to be two extents");
}

LogicalResult verifyArenaNumbers(const Use &use) {
  auto numbers = dyn_cast<mlir::DenseI64ArrayAttr>(use.value);
  return use.require(numbers && numbers.size() == use.op->getNumResults(),
                     "to list a number for each result");
}

/// The bytes from the `place` of `result` to the end of its buffer. Null if the function has no
/// such buffer.
std::optional<Extent> bytesAt(FuncOp function, Value result, PlaceAttr place) {
  if (place.getSpace() == MemorySpace::Arena) {
    SmallVector<Extent> arenas = arenasOf(function);
    auto number = static_cast<size_t>(arenaNumberOf(result));
    if (number >= arenas.size())
      return std::nullopt;
    return arenas[number] - place.getPosition();
  }
  if (place.getSpace() != MemorySpace::Output || place.getPosition() >= function.getNumResults())
    return std::nullopt;
  Type output = function.getResultTypes()[place.getPosition().fixed()];
  if (!hasExtents(output) || !mlir::getElementTypeOrSelf(output).isIntOrFloat())
    return std::nullopt;
  return productOf(shapeOf(output)) * bytesOf(mlir::getElementTypeOrSelf(output));
}

LogicalResult verifyPlaces(const Use &use) {
  mlir::ArrayAttr places = perResult<PlaceAttr>(use.op, use.value);
  if (!places)
    return use.needs() << "to list a #tenon.place for each result";
  auto function = dyn_cast_or_null<FuncOp>(use.op->getParentOp());
  mlir::ArrayAttr layouts = perResult<LayoutAttr>(use.op, use.op->getDiscardableAttr(layoutAttr));
  for (mlir::OpResult result : use.op->getResults()) {
    unsigned number = result.getResultNumber();
    std::optional<Extent> room =
        function ? bytesAt(function, result, cast<PlaceAttr>(places[number])) : std::nullopt;
    if (!room)
      return use.needs() << "to name an output or the arena of its function";
    Extent elements = productOf(shapeOf(result));
    if (layouts && elements != 0)
      elements = endOf(cast<LayoutAttr>(layouts[number]).getValue()).value_or(elements);
    if (Extent bytes = elements * storedBytesOf(result); isSurelyBelow(*room, bytes))
      return use.needs() << "to have room for " << bytes.str() << " bytes, not " << room->str();
  }
  return success();
}

//===--- Weights --------------------------------------------------------------------------===//

bool isUnbatchedMatmul(Operation *op) { return isa<MatmulOp>(op) && rankOf(op->getResult(0)) == 2; }

LogicalResult verifyPacking(const Use &use) {
  std::optional<Packing> packing = toPacking(use.value);
  if (!packing)
    return use.needs()
           << "to be a #tenon.panel_packing, winograd_packing, dot_packing or bsr_packing";
  Value weight = use.op->getOperand(1);
  const auto *words = std::get_if<DotPacking>(&*packing);
  if (multipliesBytes(use.op) ? std::holds_alternative<WinogradPacking>(*packing)
                              : words || !elementOf(weight).isF32())
    return use.needs() << (words ? "to pack an i8 weight" : "to pack an f32 weight");

  auto conv = dyn_cast<ConvOp>(use.op);
  int64_t groups = conv ? static_cast<int64_t>(conv.getGroups()) : 1;
  if (const auto *panels = std::get_if<PanelPacking>(&*packing))
    return use.require(panels->groups == 1 || panels->groups == groups,
                       "to have one group, or those of its convolution");
  if (words)
    return use.require(words->groups == groups, "to have the groups of its op");
  if (const auto *bsr = std::get_if<BsrPacking>(&*packing))
    return use.require(isUnbatchedMatmul(use.op) && bsr->columns <= shapeOf(weight)[0],
                       "to be BSR only on a matmul with no batch, in blocks no longer than K");
  int64_t tile = std::get<WinogradPacking>(*packing).tile;
  bool fits = conv && (rankOf(weight) == 3 || (rankOf(weight) == 4 && tile <= 4));
  return use.require(fits && groups == 1,
                     "to be Winograd's only on a convolution of one group, in one dimension, or in "
                     "two with a tile of at most 4");
}

LogicalResult verifyWeightBounds(const Use &use) {
  return use.require(isa<WeightBoundsAttr>(use.value) && multipliesBytes(use.op),
                     "to be a #tenon.weight_bounds, on a product of bytes");
}

LogicalResult verifyWidenedFrom(const Use &use) {
  auto narrow = dyn_cast<mlir::TypeAttr>(use.value);
  return use.require(narrow && (isHalfFloat(narrow.getValue()) || narrow.getValue().isInteger(8)),
                     "to be f16, bf16 or i8");
}

LogicalResult verifySparsity(const Use &use) {
  auto sparsity = dyn_cast<SparsityAttr>(use.value);
  if (!sparsity)
    return use.needs() << "to be a #tenon.sparsity";
  ArrayRef<Extent> weight = shapeOf(use.op->getOperand(1));
  for (auto [block, count] : sparsity.getValue().blocks)
    if (count > block.countIn(weight[0], weight[1]))
      return use.needs() << "to count no more blocks than its weight has";
  return success();
}

//===--- The list -------------------------------------------------------------------------===//

struct Carrier {
  StringRef description;
  bool (*matches)(Operation *);
};

constexpr Carrier aFunction{"a function", [](Operation *op) { return isa<FuncOp>(op); }};
constexpr Carrier aWeight{"a float32 constant", [](Operation *op) {
                            return isa<ConstantOp>(op) && elementOf(op->getResult(0)).isF32();
                          }};
constexpr Carrier anAttention{"an attention", [](Operation *op) { return isa<AttentionOp>(op); }};
constexpr Carrier aKernel{"a kernel", isKernel};
constexpr Carrier aProducer{"a kernel, a concat, a branch or a loop", [](Operation *op) {
                              return isKernel(op) || isa<ConcatOp, PartialRangesOp>(op) ||
                                     isCall(op);
                            }};
constexpr Carrier aContraction{"a matmul or a convolution",
                               [](Operation *op) { return isa<MatmulOp, ConvOp>(op); }};
constexpr Carrier aMatmul{"a matmul with no batch", isUnbatchedMatmul};

struct Rule {
  StringRef name;
  Carrier carrier;
  LogicalResult (*verify)(const Use &);
};

constexpr Rule opRules[] = {
    {nodesAttr, aFunction, verifyStrings},
    {arenaBytesAttr, aFunction, verifyArenaBytes},
    {exactAttr, aContraction, verifyUnit},
    {sparsityAttr, aMatmul, verifySparsity},
    {wellScaledAttr, aMatmul, verifyUnit},
    {partialAttr, anAttention, verifyUnit},
    {keyAttr, aKernel, verifyString},
    {scheduleAttr, aKernel, verifySchedule},
    {tunedAttr, aKernel, verifyUnit},
    {pinnedAttr, aKernel, verifyUnit},
    {reasonAttr, aKernel, verifyString},
    {preferencesAttr, aKernel, verifyPreferences},
    {packingAttr, aContraction, verifyPacking},
    {layoutAttr, aProducer, verifyResultLayouts},
    {halfStorageAttr, aProducer, verifyUnit},
    {placeAttr, aProducer, verifyPlaces},
    {arenaNumbersAttr, aProducer, verifyArenaNumbers},
    {weightBoundsAttr, aContraction, verifyWeightBounds},
    {widenedFromAttr, aWeight, verifyWidenedFrom},
};

/// For a function's arguments and results.
constexpr Rule portRules[] = {
    {port::name, aFunction, verifyString},     {port::dtype, aFunction, verifyString},
    {port::limit, aFunction, verifyCount},     {port::seed, aFunction, verifyUnit},
    {layoutAttr, aFunction, verifyPortLayout}, {port::state, aFunction, verifyCount},
    {port::outerAxis, aFunction, verifyCount}, {port::grows, aFunction, verifyUnit},
    {port::inPlace, aFunction, verifyRange},   {port::prepared, aFunction, verifyUnit},
};

LogicalResult verifyBy(ArrayRef<Rule> rules, const Use &use) {
  const Rule *rule = llvm::find_if(rules, [&](const Rule &each) { return each.name == use.name; });
  if (rule == rules.end()) {
    auto names = llvm::map_range(rules, [](const Rule &each) { return each.name; });
    return use.op->emitOpError("has the unknown attribute '")
           << use.name << "'; the known ones are: " << llvm::join(names, ", ");
  }
  if (!rule->carrier.matches(use.op))
    return use.op->emitOpError("cannot have '")
           << use.name << "', which is for " << rule->carrier.description;
  return rule->verify(use);
}

LogicalResult verifyPort(Operation *op, mlir::NamedAttribute attribute, Type type) {
  return verifyBy(portRules, {op, attribute.getName(), attribute.getValue(), type});
}

} // namespace

LogicalResult TenonDialect::verifyOperationAttribute(Operation *op,
                                                     mlir::NamedAttribute attribute) {
  // MLIR verifies attributes before their op, and the rules read its operands and results.
  if (op->getDialect() == this && failed(op->getName().verifyInvariants(op)))
    return mlir::failure();
  return verifyBy(opRules, {op, attribute.getName(), attribute.getValue()});
}

LogicalResult TenonDialect::verifyRegionArgAttribute(Operation *op, unsigned, unsigned number,
                                                     mlir::NamedAttribute attribute) {
  return verifyPort(op, attribute, cast<mlir::FunctionOpInterface>(op).getArgumentTypes()[number]);
}

LogicalResult TenonDialect::verifyRegionResultAttribute(Operation *op, unsigned, unsigned number,
                                                        mlir::NamedAttribute attribute) {
  return verifyPort(op, attribute, cast<mlir::FunctionOpInterface>(op).getResultTypes()[number]);
}

} // namespace tenon
