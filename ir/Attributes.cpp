// The syntax of each attribute, and what makes it valid on its own.
#include "ir/Attributes.h"

#include "ir/extents/Syntax.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using mlir::AsmParser;
using mlir::AsmPrinter;
using mlir::Attribute;
using mlir::LogicalResult;
using mlir::ParseResult;

namespace tenon {

// MLIR's uniquer finds these by their name.
static llvm::hash_code hash_value(Factor factor) {
  return llvm::hash_combine(factor.extent, factor.stride);
}

static llvm::hash_code hash_value(const Layout &layout) {
  llvm::hash_code hash = hash_value(layout.offset);
  for (const Factors &factors : layout.dimensions)
    hash = llvm::hash_combine(hash, llvm::hash_combine_range(factors));
  return hash;
}

static llvm::hash_code hash_value(const Schedule &schedule) {
  return llvm::hash_combine(schedule.name,
                            llvm::hash_combine_range(llvm::make_second_range(schedule.values)));
}

static llvm::hash_code hash_value(const Sparsity &sparsity) {
  return llvm::hash_combine(sparsity.weight,
                            llvm::hash_combine_range(llvm::make_second_range(sparsity.blocks)));
}

} // namespace tenon

#include "ir/AttributeEnums.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "ir/Attributes.cpp.inc"

namespace tenon {

using EmitError = function_ref<mlir::InFlightDiagnostic()>;

void TenonDialect::registerAttributes() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "ir/Attributes.cpp.inc"
      >();
}

//===--- Schedules ------------------------------------------------------------------------===//

Attribute ScheduleAttr::parse(AsmParser &parser, Type) {
  llvm::SMLoc start = parser.getCurrentLocation();
  Schedule schedule;
  if (parser.parseLess() || parser.parseKeywordOrString(&schedule.name))
    return {};
  while (succeeded(parser.parseOptionalComma())) {
    std::string knob;
    int64_t value = 0;
    if (parser.parseKeywordOrString(&knob) || parser.parseEqual() || parser.parseInteger(value))
      return {};
    if (!schedule.values.emplace(knob, value).second) {
      parser.emitError(start) << "the knob '" << knob << "' is given twice";
      return {};
    }
  }
  if (parser.parseGreater())
    return {};
  return parser.getChecked<ScheduleAttr>(start, parser.getContext(), schedule);
}

void ScheduleAttr::print(AsmPrinter &printer) const {
  printer << '<';
  printer.printKeywordOrString(getValue().name);
  for (const auto &[knob, value] : getValue().values) {
    printer << ", ";
    printer.printKeywordOrString(knob);
    printer << " = " << value;
  }
  printer << '>';
}

LogicalResult ScheduleAttr::verify(EmitError emitError, Schedule schedule) {
  if (schedule.name.empty())
    return emitError() << "a schedule needs the name of an algorithm";
  return mlir::success();
}

//===--- Layouts --------------------------------------------------------------------------===//

Attribute LayoutAttr::parse(AsmParser &parser, Type) {
  llvm::SMLoc start = parser.getCurrentLocation();
  Layout layout;
  auto parseFactor = [&]() -> ParseResult {
    Extent extent, stride;
    if (parseExtent(parser, extent) || parser.parseColon() || parseExtent(parser, stride))
      return mlir::failure();
    layout.dimensions.back().push_back({extent, stride});
    return mlir::success();
  };
  if (parser.parseLess())
    return {};
  while (succeeded(parser.parseOptionalLSquare())) {
    layout.dimensions.emplace_back();
    if (failed(parser.parseOptionalRSquare()) &&
        (parser.parseCommaSeparatedList(parseFactor) || parser.parseRSquare()))
      return {};
  }
  if (succeeded(parser.parseOptionalKeyword("offset")) && parseExtent(parser, layout.offset))
    return {};
  if (parser.parseGreater())
    return {};
  return parser.getChecked<LayoutAttr>(start, parser.getContext(), layout);
}

void LayoutAttr::print(AsmPrinter &printer) const {
  printer << '<';
  for (const Factors &factors : getValue().dimensions) {
    printer << '[';
    llvm::interleaveComma(factors, printer, [&](Factor factor) {
      printExtent(printer, factor.extent);
      printExtent(printer << ':', factor.stride);
    });
    printer << ']';
  }
  if (getValue().offset != 0)
    printExtent(printer << " offset ", getValue().offset);
  printer << '>';
}

/// Only the canonical form is valid, so that equal layouts are the same attribute.
LogicalResult LayoutAttr::verify(EmitError emitError, Layout layout) {
  if (layout.offset.highest() < 0)
    return emitError() << "a layout's offset cannot be negative";
  for (const Factors &factors : layout.dimensions) {
    for (auto [level, factor] : llvm::enumerate(factors)) {
      if (factor.extent.highest() < 0)
        return emitError() << "a layout's extents cannot be negative";
      if (factor.extent == 1)
        return emitError() << "a factor of extent 1 must be left out";
      if (level > 0 && factors[level - 1].stride == factor.span())
        return emitError() << "two contiguous factors must be written as one";
    }
  }
  return mlir::success();
}

LogicalResult LayoutPreferencesAttr::verify(EmitError emitError, LayoutAttr result,
                                            LayoutAttr input, int64_t orVectorsOf) {
  if (!result && !input)
    return emitError() << "layout preferences need a result or an input";
  if (orVectorsOf < 0 || (orVectorsOf > 0 && !input))
    return emitError() << "or_vectors_of must be positive, and needs an input";
  return mlir::success();
}

std::optional<Layout> toLayout(Attribute attribute) {
  if (auto layout = llvm::dyn_cast_or_null<LayoutAttr>(attribute))
    return layout.getValue();
  return std::nullopt;
}

LogicalResult PlaceAttr::verify(EmitError emitError, MemorySpace, Extent position) {
  if (position.highest() < 0)
    return emitError() << "a place's position cannot be negative";
  return mlir::success();
}

//===--- Sparsity -------------------------------------------------------------------------===//

Attribute SparsityAttr::parse(AsmParser &parser, Type) {
  llvm::SMLoc start = parser.getCurrentLocation();
  Sparsity sparsity;
  auto parseCount = [&]() -> ParseResult {
    SmallVector<int64_t> sides;
    int64_t count = 0;
    if (parser.parseDimensionList(sides, /*allowDynamic=*/false, /*withTrailingX=*/false) ||
        parser.parseEqual() || parser.parseInteger(count))
      return mlir::failure();
    if (sides.size() != 2 || !sparsity.blocks.emplace(BlockShape{sides[0], sides[1]}, count).second)
      return parser.emitError(start, "each block must be ROWSxCOLUMNS, and be listed once");
    return mlir::success();
  };
  if (parser.parseLess() || parser.parseString(&sparsity.weight) || parser.parseComma())
    return {};
  sparsity.forced = succeeded(parser.parseOptionalKeyword("forced"));
  if (parser.parseKeyword("blocks") ||
      parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, parseCount) ||
      parser.parseGreater())
    return {};
  return parser.getChecked<SparsityAttr>(start, parser.getContext(), sparsity);
}

void SparsityAttr::print(AsmPrinter &printer) const {
  printer << '<';
  printer.printString(getValue().weight);
  printer << (getValue().forced ? ", forced blocks [" : ", blocks [");
  llvm::interleaveComma(getValue().blocks, printer, [&](const auto &entry) {
    printer << entry.first.rows << 'x' << entry.first.columns << " = " << entry.second;
  });
  printer << "]>";
}

LogicalResult SparsityAttr::verify(EmitError emitError, Sparsity sparsity) {
  if (sparsity.blocks.empty() || (sparsity.forced && sparsity.blocks.size() > 1))
    return emitError() << "a sparsity needs at least one block, and only one if it is forced";
  for (auto [block, count] : sparsity.blocks)
    if (block.rows < 1 || block.columns < 1 || count < 0)
      return emitError() << "a block's sides must be positive, and its count cannot be negative";
  return mlir::success();
}

LogicalResult WeightBoundsAttr::verify(EmitError emitError, int64_t excess, int64_t excessTwice,
                                       int64_t largestSum) {
  if (std::min({excess, excessTwice, largestSum}) < 0)
    return emitError() << "a weight's bounds cannot be negative";
  return mlir::success();
}

//===--- Packings -------------------------------------------------------------------------===//

LogicalResult PanelPackingAttr::verify(EmitError emitError, int64_t width, int64_t groups,
                                       Storage storage, int64_t bias) {
  if (width < 1 || groups < 1)
    return emitError() << "a panel packing's width and groups must be positive";
  if (bias != 0 && storage != Storage::Int8)
    return emitError() << "only i8 storage has a bias";
  return mlir::success();
}

LogicalResult WinogradPackingAttr::verify(EmitError emitError, int64_t width, int64_t tile) {
  if (width < 1 || tile < 2 || tile > 7)
    return emitError() << "a Winograd packing needs a positive width, and a tile of 2 to 7";
  return mlir::success();
}

LogicalResult DotPackingAttr::verify(EmitError emitError, Dot dot, int64_t width, int64_t lanes,
                                     int64_t groups, int64_t run) {
  if (dot == Dot::None || std::min({width, lanes, groups, run}) < 1 || width % lanes != 0)
    return emitError() << "a dot packing needs a dot product, positive sizes and whole vectors";
  return mlir::success();
}

LogicalResult BsrPackingAttr::verify(EmitError emitError, int64_t rows, int64_t columns,
                                     int64_t depth, int64_t span, int64_t parts, Dot) {
  if (std::min({rows, columns, depth, span, parts}) < 1)
    return emitError() << "every size of a BSR packing must be positive";
  if (span % rows != 0)
    return emitError() << "a BSR packing's span must be a multiple of its rows";
  return mlir::success();
}

Attribute toAttribute(mlir::MLIRContext *context, const Packing &packing) {
  if (const auto *panels = std::get_if<PanelPacking>(&packing))
    return getVerified<PanelPackingAttr>(context, panels->width, panels->groups,
                                         panels->narrowing.storage, panels->narrowing.bias);
  if (const auto *winograd = std::get_if<WinogradPacking>(&packing))
    return getVerified<WinogradPackingAttr>(context, winograd->width, winograd->tile);
  if (const auto *words = std::get_if<DotPacking>(&packing))
    return getVerified<DotPackingAttr>(context, words->dot, words->width, words->lanes,
                                       words->groups, words->run);
  const auto &bsr = std::get<BsrPacking>(packing);
  return getVerified<BsrPackingAttr>(context, bsr.rows, bsr.columns, bsr.depth, bsr.span, bsr.parts,
                                     bsr.dot);
}

std::optional<Packing> toPacking(Attribute attribute) {
  if (auto panels = llvm::dyn_cast_or_null<PanelPackingAttr>(attribute))
    return PanelPacking{
        panels.getWidth(), panels.getGroups(), {panels.getStorage(), panels.getBias()}};
  if (auto winograd = llvm::dyn_cast_or_null<WinogradPackingAttr>(attribute))
    return WinogradPacking{winograd.getWidth(), winograd.getTile()};
  if (auto words = llvm::dyn_cast_or_null<DotPackingAttr>(attribute))
    return DotPacking{words.getDot(), words.getWidth(), words.getLanes(), words.getGroups(),
                      words.getRun()};
  if (auto bsr = llvm::dyn_cast_or_null<BsrPackingAttr>(attribute))
    return BsrPacking{bsr.getRows(), bsr.getColumns(), bsr.getDepth(),
                      bsr.getSpan(), bsr.getParts(),   bsr.getDot()};
  return std::nullopt;
}

} // namespace tenon
