#include "compiler/opencl/NarrowIndices.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Interfaces/InferIntRangeInterface.h"

namespace arith = mlir::arith;
using mlir::ConstantIntRanges;
using mlir::scf::ForOp;

namespace tenon::opencl {
namespace {

bool isWide(Value value) { return value.getType().isInteger(64); }

/// The least and the most that each scalar integer can be.
class Ranges {
public:
  Ranges(Operation *function, const gpu::WorkGroup &kernel) {
    auto parameters = function->getRegion(0).getArguments();
    for (auto [value, symbol] :
         llvm::zip(parameters.drop_front(kernel.arguments.size()), kernel.symbols))
      set(value, symbol.lowest(), symbol.highest());
    set(parameters.back(), 0, std::max<int64_t>(kernel.tasks.highest() - 1, 0));
    function->walk<mlir::WalkOrder::PreOrder>([&](Operation *op) { visit(op, kernel.items); });
  }

  ConstantIntRanges of(Value value) const {
    auto found = known_.find(value);
    if (found != known_.end())
      return found->second;
    return ConstantIntRanges::maxRange(ConstantIntRanges::getStorageBitwidth(value.getType()));
  }

  bool fits(Value value, int64_t least) const {
    return of(value).smin().sge(least) && of(value).smax().sle(INT32_MAX);
  }

private:
  void set(Value value, int64_t least, int64_t most) {
    known_.insert_or_assign(value, ConstantIntRanges::fromSigned(llvm::APInt(64, least, true),
                                                                 llvm::APInt(64, most, true)));
  }

  void visit(Operation *op, int64_t items) {
    auto isInteger = [](Value value) { return value.getType().isInteger(); };
    if (auto loop = dyn_cast<ForOp>(op); loop && isWide(loop.getInductionVar())) {
      int64_t first = of(loop.getLowerBound()).smin().getSExtValue();
      int64_t end = of(loop.getUpperBound()).smax().getSExtValue();
      set(loop.getInductionVar(), first, end > first ? end - 1 : first);
    } else if (isa<mlir::LLVM::CallOp>(op) && llvm::any_of(op->getResults(), isWide)) {
      // The built-in functions that give an integer number or count the work-items of a group.
      set(op->getResult(0), 0, items);
    } else if (auto known = dyn_cast<mlir::InferIntRangeInterface>(op);
               known &&
               llvm::all_of(llvm::concat<Value>(op->getOperands(), op->getResults()), isInteger)) {
      known.inferResultRanges(
          llvm::map_to_vector(op->getOperands(), [&](Value operand) { return of(operand); }),
          [&](Value result, const ConstantIntRanges &range) {
            known_.insert_or_assign(result, range);
          });
    }
  }

  llvm::DenseMap<Value, ConstantIntRanges> known_;
};

bool canNarrow(Operation *op, const Ranges &ranges) {
  auto numbers = llvm::to_vector(llvm::concat<Value>(op->getOperands(), op->getResults()));
  if (auto loop = dyn_cast<ForOp>(op))
    numbers = {loop.getLowerBound(), loop.getUpperBound(), loop.getStep()};
  else if (!isa<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::DivUIOp, arith::RemUIOp,
                arith::MinSIOp, arith::MaxSIOp, arith::CmpIOp, arith::SelectOp>(op))
    return false;
  // A loop's counter must not wrap on its way past the end.
  if (isa<ForOp>(op) && ranges.of(numbers[2]).smax() != 1)
    return false;
  llvm::erase_if(numbers, [](Value number) { return !isWide(number); });
  int64_t least = isa<arith::DivUIOp, arith::RemUIOp>(op) ? 0 : INT32_MIN;
  return !numbers.empty() &&
         llvm::all_of(numbers, [&](Value number) { return ranges.fits(number, least); });
}

/// Gives `value` 32 bits, and its users an extension of it at the builder's position.
void narrowInPlace(OpBuilder &builder, Value value) {
  Type wide = value.getType();
  value.setType(builder.getI32Type());
  auto extended = arith::ExtSIOp::create(builder, value.getLoc(), wide, value);
  value.replaceAllUsesExcept(extended, extended);
}

void narrow(Operation *op) {
  OpBuilder builder(op);
  auto loop = dyn_cast<ForOp>(op);
  for (mlir::OpOperand &use :
       op->getOpOperands().take_front(loop ? loop.getNumControlOperands() : op->getNumOperands()))
    if (isWide(use.get()))
      use.set(builder.createOrFold<arith::TruncIOp>(op->getLoc(), builder.getI32Type(), use.get()));
  if (loop) {
    builder.setInsertionPointToStart(loop.getBody());
    narrowInPlace(builder, loop.getInductionVar());
  } else if (isWide(op->getResult(0))) {
    builder.setInsertionPointAfter(op);
    narrowInPlace(builder, op->getResult(0));
  }
}

} // namespace

void narrowIndices(Operation *function, const gpu::WorkGroup &kernel) {
  Ranges ranges(function, kernel);
  SmallVector<Operation *> narrowed;
  function->walk<mlir::WalkOrder::PreOrder>([&](Operation *op) {
    if (canNarrow(op, ranges))
      narrowed.push_back(op);
  });
  llvm::for_each(narrowed, narrow);
}

} // namespace tenon::opencl
