#include "passes/Passes.h"
#include "passes/Rewriting.h"

namespace tenon {

void nestConcats(FuncOp function) {
  // For each tensor, the latest concat that starts with it, and that concat's inputs before
  // nesting.
  llvm::DenseMap<Value, std::pair<ConcatOp, SmallVector<Value>>> latest;
  for (ConcatOp concat : opsOf<ConcatOp>(function)) {
    SmallVector<Value> inputs(concat.getInputs());
    auto &[earlier, prefix] = latest[inputs.front()];
    if (earlier && earlier.getAxis() == concat.getAxis() && prefix.size() < inputs.size() &&
        ArrayRef(inputs).take_front(prefix.size()) == ArrayRef(prefix)) {
      SmallVector<Value> nested{earlier};
      llvm::append_range(nested, ArrayRef(inputs).drop_front(prefix.size()));
      concat->setOperands(nested);
    }
    earlier = concat;
    prefix = std::move(inputs);
  }
}

} // namespace tenon
