#include "compiler/host/OutlineLaunches.h"

#include "ir/host/HostOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Iterators.h"

namespace tenon {
namespace {

/// Each launch has its own of these, so a function repeats them, and takes few arguments.
bool isRepeated(Operation *op) {
  return llvm::isa_and_nonnull<mlir::arith::ConstantOp, host::OffsetOp>(op);
}

/// A function that grows by copies of ops, and takes what they use as arguments.
class Part {
public:
  Part(FuncOp entry, StringRef name) : builder_(entry.getContext()) {
    builder_.setInsertionPointAfter(entry);
    function_ = FuncOp::create(builder_, entry.getLoc(), name, entry.getFunctionType());
    function_.setPrivate();
    builder_.createBlock(&function_.getBody());
  }

  void add(Operation *op) {
    for (Value operand : op->getOperands()) {
      if (mapping_.contains(operand))
        continue;
      if (isRepeated(operand.getDefiningOp())) {
        add(operand.getDefiningOp());
        continue;
      }
      arguments_.push_back(operand);
      mapping_.map(operand, function_.front().addArgument(operand.getType(), op->getLoc()));
    }
    builder_.clone(*op, mapping_);
  }

  /// Ends the function, and calls it just after `op`.
  void callAfter(Operation *op) {
    Location location = op->getLoc();
    Value success = mlir::arith::ConstantIntOp::create(builder_, location, 0, 32);
    mlir::func::ReturnOp::create(builder_, location, success);
    function_.setType(builder_.getFunctionType(ValueRange(arguments_), success.getType()));
    builder_.setInsertionPointAfter(op);
    auto call = mlir::func::CallOp::create(builder_, location, function_, arguments_);
    host::CheckOp::create(builder_, location, call.getResult(0));
  }

private:
  OpBuilder builder_;
  FuncOp function_;
  mlir::IRMapping mapping_;
  SmallVector<Value> arguments_;
};

} // namespace

void outlineLaunches(FuncOp entry) {
  std::vector<SmallVector<host::LaunchOp>> groups;
  entry.walk([&](Block *block) {
    SmallVector<host::LaunchOp> group;
    for (Operation &op : *block) {
      if (auto launch = dyn_cast<host::LaunchOp>(op))
        group.push_back(launch);
      else if (!mlir::isMemoryEffectFree(&op))
        group.clear();
      if (group.size() == launchesPerFunction)
        groups.push_back(std::exchange(group, {}));
    }
  });
  for (auto [number, group] : llvm::enumerate(groups)) {
    Part part(entry, "part_" + std::to_string(number));
    for (host::LaunchOp launch : group)
      part.add(launch);
    part.callAfter(group.back());
    for (host::LaunchOp launch : group)
      launch.erase();
  }
  entry.walk<mlir::WalkOrder::PostOrder, mlir::ReverseIterator>([](Operation *op) {
    if (isRepeated(op) && op->use_empty())
      op->erase();
  });
}

} // namespace tenon
