// Extents as text: for people, and in MLIR's syntax.
#include "ir/extents/Syntax.h"

#include "ir/extents/Formula.h"

#include "mlir/IR/DialectImplementation.h"

using mlir::AsmParser;
using mlir::AsmPrinter;
using mlir::ParseResult;

namespace tenon {
namespace {

constexpr std::pair<Formula::Kind, llvm::StringLiteral> functions[] = {
    {Formula::Minimum, "min"}, {Formula::Maximum, "max"}, {Formula::IfZero, "if_zero"}};

struct Printer {
  void sum(Extent extent) const {
    if (extent.isFixed()) {
      out << extent.fixed();
      return;
    }
    for (auto [position, term] : llvm::enumerate(termsOf(extent))) {
      if (position > 0)
        out << (term.coefficient < 0 ? " - " : " + ");
      product(position > 0 ? std::abs(term.coefficient) : term.coefficient, term.atoms);
    }
  }

  void product(int64_t coefficient, ArrayRef<Extent> atoms) const {
    if (coefficient == 1 && atoms.size() == 1)
      return atom(*atoms[0].formula());
    llvm::ListSeparator times(" * ");
    if (coefficient != 1 || atoms.empty())
      out << times << coefficient;
    for (Extent each : atoms) {
      out << times;
      factor(each);
    }
  }

  void factor(Extent extent) const {
    const Formula *formula = extent.formula();
    bool isCompound =
        formula && (formula->kind == Formula::Polynomial || formula->kind == Formula::Quotient);
    out << (isCompound ? "(" : "");
    sum(extent);
    out << (isCompound ? ")" : "");
  }

  void atom(const Formula &formula) const {
    if (formula.kind == Formula::Variable)
      return symbol(formula);
    if (formula.kind == Formula::Quotient) {
      factor(formula.operands[0]);
      out << division;
      return factor(formula.operands[1]);
    }
    for (auto [kind, name] : functions)
      out << (kind == formula.kind ? name : StringRef());
    out << '(';
    llvm::interleaveComma(formula.operands, out, [&](Extent operand) { sum(operand); });
    out << ')';
  }

  llvm::raw_ostream &out;
  function_ref<void(const Formula &)> symbol;
  StringRef division = " / ";
};

struct Parser {
  ParseResult sum(Extent &result) const {
    if (product(result))
      return mlir::failure();
    while (true) {
      bool adds = succeeded(parser.parseOptionalPlus());
      if (!adds && failed(parser.parseOptionalMinus()))
        return mlir::success();
      Extent next;
      if (product(next))
        return mlir::failure();
      result += adds ? next : -next;
    }
  }

  ParseResult product(Extent &result) const {
    if (factor(result))
      return mlir::failure();
    while (true) {
      bool multiplies = succeeded(parser.parseOptionalStar());
      if (!multiplies && failed(parser.parseOptionalKeyword("floordiv")))
        return mlir::success();
      Extent next;
      if (factor(next))
        return mlir::failure();
      result = multiplies ? result * next : makeAtom(Formula::Quotient, {result, next});
    }
  }

  ParseResult factor(Extent &result) const {
    int64_t number = 0;
    if (mlir::OptionalParseResult parsed = parser.parseOptionalInteger(number);
        parsed.has_value()) {
      result = number;
      return *parsed;
    }
    if (succeeded(parser.parseOptionalLParen()))
      return mlir::failure(sum(result) || parser.parseRParen());
    for (auto [kind, name] : functions)
      if (succeeded(parser.parseOptionalKeyword(name)))
        return call(kind, result);
    SymbolAttr symbol;
    if (parser.parseAttribute(symbol))
      return mlir::failure();
    result =
        Extent::of(parser.getContext(), {symbol.getNumber(), symbol.getLabel().str(),
                                         symbol.getMin(), symbol.getMax(), symbol.getTypical()});
    return mlir::success();
  }

  ParseResult list(AsmParser::Delimiter delimiter, Shape &extents) const {
    return parser.parseCommaSeparatedList(delimiter, [&] { return sum(extents.emplace_back()); });
  }

  ParseResult call(Formula::Kind kind, Extent &result) const {
    Shape operands;
    if (list(AsmParser::Delimiter::Paren, operands))
      return mlir::failure();
    if (operands.size() != (kind == Formula::IfZero ? 3 : 2))
      return parser.emitError(parser.getNameLoc(), "min and max take 2 operands, and if_zero 3");
    result = makeAtom(kind, operands);
    return mlir::success();
  }

  AsmParser &parser;
};

/// Has a module name each symbol once, at its top.
struct SymbolAliases : mlir::OpAsmDialectInterface {
  using OpAsmDialectInterface::OpAsmDialectInterface;

  AliasResult getAlias(mlir::Attribute attribute, llvm::raw_ostream &out) const override {
    auto symbol = dyn_cast<SymbolAttr>(attribute);
    if (!symbol)
      return AliasResult::NoAlias;
    // A name is the user's text, and may not be an identifier.
    StringRef name = symbol.getLabel();
    bool isPlain = !name.empty() && llvm::all_of(name, [](char letter) {
      return llvm::isAlpha(letter) || letter == '_';
    });
    out << (isPlain ? name : "size");
    return AliasResult::FinalAlias;
  }
};

} // namespace

void TenonDialect::registerExtents() {
  addInterfaces<SymbolAliases>();
  formulas_ = std::make_shared<FormulaTable>();
}

std::string Extent::str() const {
  std::string text;
  llvm::raw_string_ostream out(text);
  Printer{out, [&](const Formula &variable) { out << variable.symbol.name; }}.sum(*this);
  return text;
}

std::string anonymousText(Extent extent) {
  std::string text;
  llvm::raw_string_ostream out(text);
  Printer{out, [&](const Formula &variable) { out << 's' << variable.symbol.number; }}.sum(extent);
  return text;
}

ParseResult parseExtent(AsmParser &parser, Extent &extent) { return Parser{parser}.sum(extent); }

void printExtent(AsmPrinter &printer, Extent extent) {
  auto printSymbol = [&](const Formula &variable) {
    const auto &[number, name, min, max, typical] = variable.symbol;
    printer.printAttribute(SymbolAttr::get(variable.context, number, name, min, max, typical));
  };
  Printer{printer.getStream(), printSymbol, " floordiv "}.sum(extent);
}

mlir::LogicalResult SymbolAttr::verify(function_ref<mlir::InFlightDiagnostic()> emitError, int64_t,
                                       StringRef, int64_t min, int64_t max, int64_t typical) {
  if (min < 0 || typical < min || max < typical)
    return emitError() << "a symbol needs 0 <= min <= typical <= max";
  return mlir::success();
}

mlir::Attribute ExtentAttr::parse(AsmParser &parser, Type) {
  Extent extent;
  if (parser.parseLess() || parseExtent(parser, extent) || parser.parseGreater())
    return {};
  return get(parser.getContext(), extent);
}

void ExtentAttr::print(AsmPrinter &printer) const {
  printer << '<';
  printExtent(printer, getValue());
  printer << '>';
}

mlir::Attribute ExtentsAttr::parse(AsmParser &parser, Type) {
  Shape extents;
  if (parser.parseLess() ||
      (failed(parser.parseOptionalGreater()) &&
       (Parser{parser}.list(AsmParser::Delimiter::None, extents) || parser.parseGreater())))
    return {};
  return get(parser.getContext(), extents);
}

void ExtentsAttr::print(AsmPrinter &printer) const {
  printer << '<';
  llvm::interleaveComma(getValue(), printer, [&](Extent extent) { printExtent(printer, extent); });
  printer << '>';
}

ParseResult parseExtents(AsmParser &parser, ExtentsAttr &attribute) {
  Shape extents;
  if (Parser{parser}.list(AsmParser::Delimiter::Square, extents))
    return mlir::failure();
  attribute = ExtentsAttr::get(parser.getContext(), extents);
  return mlir::success();
}

void printExtents(AsmPrinter &printer, Operation *, ExtentsAttr attribute) {
  printer << '[';
  llvm::interleaveComma(attribute.getValue(), printer,
                        [&](Extent extent) { printExtent(printer, extent); });
  printer << ']';
}

} // namespace tenon
