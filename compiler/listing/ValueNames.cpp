#include "compiler/listing/ValueNames.h"

#include "ir/Choices.h"
#include "schedules/emit/Kernel.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir::arith;

namespace tenon {
namespace {

constexpr size_t longestFormula = 44;
constexpr int deepestFormula = 6;
constexpr StringRef elided = "...";

/// How to write an op on two indices, for `formatv`. Null for any other op.
const char *notationOf(Operation *op) {
  static constexpr const char *comparisons[] = {
      "{0} == {1}", "{0} != {1}",     "{0} < {1}",  "{0} <= {1}", "{0} > {1}",
      "{0} >= {1}", "0 <= {0} < {1}", "{0} <= {1}", "{0} > {1}",  "{0} >= {1}"};
  return llvm::TypeSwitch<Operation *, const char *>(op)
      .Case([](AddIOp) { return "({0} + {1})"; })
      .Case([](SubIOp) { return "({0} - {1})"; })
      .Case([](MulIOp) { return "({0} * {1})"; })
      .Case<DivUIOp, DivSIOp, FloorDivSIOp>([](auto) { return "({0} // {1})"; })
      .Case<RemUIOp, RemSIOp>([](auto) { return "({0} % {1})"; })
      .Case<MinSIOp, MinUIOp>([](auto) { return "min({0}, {1})"; })
      .Case<MaxSIOp, MaxUIOp>([](auto) { return "max({0}, {1})"; })
      .Case([](CmpIOp test) { return comparisons[static_cast<size_t>(test.getPredicate())]; })
      .Default([](auto) { return nullptr; });
}

std::string withoutParentheses(StringRef formula, Value value) {
  Operation *op = value.getDefiningOp();
  const char *notation = op ? notationOf(op) : nullptr;
  bool isWrapped = notation && *notation == '(' && formula != elided;
  return (isWrapped ? formula.drop_front().drop_back() : formula).str();
}

} // namespace

ValueNames::ValueNames(const Kernel &kernel, Block &entry) {
  SmallVector<Value> tensors = argumentsOf(kernel.op);
  llvm::StringMap<int> counts;
  for (auto [tensor, pointer] : llvm::zip(tensors, entry.getArguments())) {
    StringRef role = tensor.getDefiningOp() == kernel.op          ? "result"
                     : rootOf(tensor).getDefiningOp<ConstantOp>() ? "weight"
                                                                  : "input";
    names_[pointer] = llvm::formatv("{0}{1}", role, counts[role]++);
  }
  for (auto [symbol, size] :
       llvm::zip(kernel.symbols, entry.getArguments().drop_front(tensors.size())))
    names_[size] = symbol.str();
  names_[entry.getArguments().drop_back().back()] = "scratch";
  names_[entry.getArguments().back()] = "task";
}

std::string ValueNames::nameCounter(Value counter, size_t depth) {
  constexpr StringRef letters = "ijklmn";
  std::string name(depth / letters.size() + 1, letters[depth % letters.size()]);
  return names_[counter] = name;
}

std::string ValueNames::bufferOf(Value pointer) const {
  while (auto step = pointer.getDefiningOp<mlir::LLVM::GEPOp>())
    pointer = step.getBase();
  if (pointer.getDefiningOp<mlir::LLVM::AllocaOp>())
    return "";
  return names_.lookup_or(pointer, "memory");
}

std::string ValueNames::formulaOf(Value index) const {
  return withoutParentheses(formulaOf(index, 0), index);
}

std::string ValueNames::formulaOf(Value index, int depth) const {
  if (auto named = names_.find(index); named != names_.end())
    return named->second;
  if (llvm::APInt number; mlir::matchPattern(index, mlir::m_ConstantInt(&number)))
    return std::to_string(number.getSExtValue());
  Operation *op = index.getDefiningOp();
  if (!op || depth > deepestFormula)
    return elided.str();
  if (isa<ExtSIOp, ExtUIOp, TruncIOp>(op))
    return formulaOf(op->getOperand(0), depth + 1);
  if (auto load = dyn_cast<mlir::LLVM::LoadOp>(op))
    return bufferOf(load.getAddr()) + "[...]";
  if (auto call = dyn_cast<mlir::LLVM::CallOp>(op))
    return (call.getCallee().value_or("") + "()").str();
  const char *notation = notationOf(op);
  if (!notation)
    return elided.str();
  std::string formula = llvm::formatv(notation, formulaOf(op->getOperand(0), depth + 1),
                                      formulaOf(op->getOperand(1), depth + 1));
  return formula.size() > longestFormula ? elided.str() : formula;
}

} // namespace tenon
