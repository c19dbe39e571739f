#include "compiler/opencl/Alignment.h"

#include "ir/Choices.h"
#include "ir/ControlFlow.h"
#include "ir/support/Invariant.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numeric>

namespace arith = mlir::arith;
namespace LLVM = mlir::LLVM;

namespace tenon::opencl {
namespace {

/// Every buffer of a device, each weight, each place in an arena and all scratch start on this.
constexpr int64_t widest = 16;

/// What goes to or comes from a branch or a loop may be any slice of the caller's memory.
bool startsAnywhere(Value root, FuncOp function) {
  if (root.getDefiningOp<ConstantOp>())
    return false;
  if (isCall(root.getDefiningOp()))
    return true;
  return function.isPrivate() && placeOf(root).space != MemorySpace::Arena;
}

/// For each integer and each address, a power of two that divides it.
class Divisors {
public:
  int64_t of(Value value) const { return known_.lookup_or(value, 1); }
  void set(Value value, int64_t divisor) { known_[value] = std::gcd(divisor, widest); }

  /// Expects those of its operands.
  void visit(Operation *op) {
    if (auto loop = dyn_cast<mlir::scf::ForOp>(op))
      set(loop.getInductionVar(), std::gcd(of(loop.getLowerBound()), of(loop.getStep())));
    else if (op->getNumResults() == 1)
      set(op->getResult(0), ofResult(op));
  }

private:
  int64_t ofResult(Operation *op) const {
    auto operand = [&](unsigned number) { return of(op->getOperand(number)); };
    return llvm::TypeSwitch<Operation *, int64_t>(op)
        .Case([](arith::ConstantOp constant) {
          return mlir::getConstantIntValue(constant.getResult()).value_or(1) % widest;
        })
        .Case([&](arith::MulIOp) { return operand(0) * operand(1); })
        .Case<arith::AddIOp, arith::SubIOp, arith::MinSIOp, arith::MaxSIOp, arith::RemUIOp>(
            [&](auto) { return std::gcd(operand(0), operand(1)); })
        .Case([&](arith::SelectOp) { return std::gcd(operand(1), operand(2)); })
        .Case([&](LLVM::GEPOp step) {
          return std::gcd(operand(0), operand(1) * bytesOf(step.getElemType()));
        })
        // The one that gives an address gives that of the partial results.
        .Case([](LLVM::CallOp call) {
          return isa<LLVM::LLVMPointerType>(call.getResult().getType()) ? widest : 1;
        })
        .Default([](Operation *) { return 1; });
  }

  llvm::DenseMap<Value, int64_t> known_;
};

} // namespace

SmallVector<int64_t> alignmentsOf(Operation *kernel) {
  return llvm::map_to_vector(argumentsOf(kernel), [&](Value tensor) {
    int64_t element = bytesOf(elementOf(tensor));
    if (startsAnywhere(rootOf(tensor), kernel->getParentOfType<FuncOp>()))
      return element;
    return std::gcd(commonDivisorOf(unwrap(layoutOf(tensor)).offset) * element, widest);
  });
}

void proveAlignment(Operation *function, ArrayRef<int64_t> alignments) {
  Divisors divisors;
  auto parameters = function->getRegion(0).getArguments();
  for (auto [tensor, alignment] : llvm::zip(parameters, alignments))
    divisors.set(tensor, alignment);
  Value scratch = parameters.end()[-2];
  divisors.set(scratch, widest);

  function->walk<mlir::WalkOrder::PreOrder>([&](Operation *op) {
    divisors.visit(op);
    llvm::TypeSwitch<Operation *>(op).Case<LLVM::LoadOp, LLVM::StoreOp>([&](auto access) {
      uint64_t proved = divisors.of(access.getAddr());
      access.setAlignment(std::max(proved, access.getAlignment().value_or(1)));
    });
  });
}

} // namespace tenon::opencl
