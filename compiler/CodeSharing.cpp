#include "compiler/CodeSharing.h"

#include "ir/Attributes.h"
#include "ir/Choices.h"
#include "ir/Compute.h"
#include "ir/HalfStorage.h"
#include "ir/support/Invariant.h"

namespace tenon {
namespace {

class KeyWriter {
public:
  KeyWriter(Operation *kernel, llvm::raw_ostream &out)
      : kernel_(kernel), out_(out), symbols_(symbolsOf(kernel)) {}

  void write() {
    Choice choice = choiceOf(kernel_);
    // A record's key depends on which symbols a kernel has. So a body with symbols is written out
    // here, with the symbols numbered afresh.
    if (isa<MapOp, ProgramOp>(kernel_) && !symbols_.empty())
      kernel_->walk([&](Operation *op) { writeScalar(op); });
    else
      out_ << choice.key;
    out_ << ' ' << choice.schedule.str();
    if (mlir::Attribute packing = kernel_->getAttr(packingAttr))
      out_ << packing;
    for (Value argument : argumentsOf(kernel_))
      writeArgument(argument);
    for (Extent extent : ownExtentsOf(kernel_))
      write(extent);
    kernel_->walk([&](ExtentOp op) { write(op.getValue()); });
  }

private:
  /// A symbol counts only by its range, its typical size, and its place among the kernel's.
  void write(Extent extent) {
    extent = extent.substituted([&](Extent it) {
      Symbol symbol = *it.symbol();
      symbol.number = llvm::find(symbols_, it) - symbols_.begin();
      symbol.name.clear();
      return Extent::of(kernel_->getContext(), symbol);
    });
    if (extent.isFixed())
      out_ << ' ' << extent;
    else
      out_ << ' ' << static_cast<const void *>(extent.formula());
  }

  /// The code depends neither on a tensor's offset nor on the lengths of a packed weight's arrays.
  void writeArgument(Value argument) {
    out_ << '|';
    if (!llvm::is_contained(kernel_->getOperands(), argument) &&
        argument.getDefiningOp() != kernel_)
      return;
    out_ << elementOf(argument) << (isStoredAsHalves(argument) ? "h" : "");
    Layout layout = unwrap(layoutOf(argument));
    for (auto [extent, factors] : llvm::zip(shapeOf(argument), layout.dimensions)) {
      out_ << ',';
      write(extent);
      for (Factor factor : factors) {
        write(factor.extent);
        write(factor.stride);
      }
    }
  }

  /// Writes an op of the body, or the kernel op itself, without its extents.
  void writeScalar(Operation *op) {
    auto number = [&](Value value) {
      out_ << ' ' << numbers_.try_emplace(value, numbers_.size()).first->second;
    };
    out_ << ';' << op->getName() << ' ' << op->getNumOperands();
    if (op != kernel_ && !isa<ExtentOp, CheckOp>(op)) {
      out_ << op->getAttrDictionary();
      llvm::interleaveComma(op->getResultTypes(), out_);
    }
    llvm::for_each(llvm::concat<Value>(op->getOperands(), op->getResults()), number);
    for (Region &region : op->getRegions()) {
      out_ << '{' << llvm::range_size(region.getOps());
      if (!region.empty())
        llvm::for_each(region.getArguments(), number);
    }
  }

  Operation *kernel_;
  llvm::raw_ostream &out_;
  SmallVector<Extent> symbols_;
  llvm::DenseMap<Value, size_t> numbers_;
};

} // namespace

std::string codeKeyOf(Operation *kernel) {
  std::string key;
  llvm::raw_string_ostream out(key);
  KeyWriter(kernel, out).write();
  return key;
}

Extent renameSymbols(Extent extent, ArrayRef<Extent> from, ArrayRef<Extent> to) {
  return extent.substituted([&](Extent it) { return to[llvm::find(from, it) - from.begin()]; });
}

KernelCode inSymbolsOf(Operation *kernel, KernelCode code) {
  SmallVector<Extent> own = symbolsOf(kernel);
  invariant(own.size() == code.symbols.size(), "kernels that share code have as many symbols");
  code.tasks = renameSymbols(code.tasks, code.symbols, own);
  code.scratchBytes = renameSymbols(code.scratchBytes, code.symbols, own);
  code.symbols = own;
  return code;
}

} // namespace tenon
