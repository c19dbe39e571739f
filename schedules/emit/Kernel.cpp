#include "schedules/emit/Kernel.h"

#include "ir/Choices.h"
#include "ir/Quantization.h"
#include "ir/extents/Lowering.h"
#include "ir/support/Invariant.h"
#include "schedules/emit/RunningRange.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir::LLVM;

namespace tenon {

Kernel::Kernel(OpBuilder &builder, Operation *op, const Target &target, StringRef name)
    : Emitter(builder, builder.getUnknownLoc(), target), op(op), symbols(symbolsOf(op)) {
  SmallVector<Value> tensors = argumentsOf(op);
  Type pointer = LLVMPointerType::get(builder.getContext()), i32 = builder.getI32Type();
  SmallVector<Type> types(tensors.size(), pointer);
  types.append(symbols.size(), builder.getI64Type());
  types.append({pointer, builder.getI64Type()});
  auto function = LLVMFuncOp::create(builder, location, name, LLVMFunctionType::get(i32, types));
  builder.setInsertionPointToStart(function.addEntryBlock(builder));

  // No kernel writes an element that it reaches through another argument.
  for (unsigned i = 0; i < types.size(); ++i)
    if (types[i] == pointer)
      function.setArgAttr(i, LLVMDialect::getNoAliasAttrName(), builder.getUnitAttr());
  for (auto [tensor, argument] : llvm::zip(tensors, function.getArguments()))
    arguments.emplace_back(*this, argument, elementOf(tensor), unwrap(layoutOf(tensor)));
  scratch_ = function.getArgument(types.size() - 2);
  task_ = function.getArgument(types.size() - 1);
  if (partialRangesOf(op)) {
    range_ = std::make_shared<RunningRange>(*this, arguments.pop_back_val(), task_);
    arguments.back() = arguments.back().widening(*range_);
  }
  status_ = AllocaOp::create(builder, location, pointer, i32, value(1));
  StoreOp::create(builder, location, Expr::integer(builder, location, i32, 0), status_);
}

Point Kernel::task(ArrayRef<Extent> counts) {
  Extent count = productOf(counts);
  tasks = minimum(count, mostTasks.value_or(count));
  if (range_)
    tasks = minimum(tasks, range_->mostTasks());
  if (tasks != count) {
    Range own = share(Index::of(task_, 0, tasks - 1), tasks, count);
    Value begin = value(own.begin), end = value(own.end), step = value(1);
    auto all = mlir::scf::ForOp::create(builder, location, begin, end, step);
    builder.setInsertionPointToStart(all.getBody());
    task_ = all.getInductionVar();
  }
  return split(Index::of(task_, 0, count - 1), counts);
}

Buffer Kernel::scratch(const Layout &layout, Type element) {
  Extent last = 0;
  for (const Factors &factors : layout.dimensions)
    for (Factor factor : factors)
      last += factor.reach();
  Value start = GEPOp::create(builder, location, scratch_.getType(), builder.getI8Type(), scratch_,
                              ValueRange{value(scratchBytes)});
  scratchBytes += roundUp((last + 1) * bytesOf(element), 64);
  return {*this, start, element, layout};
}

Epilogue Kernel::epilogue() const {
  auto fusible = cast<Fusible>(op);
  ArrayRef<Buffer> extras = ArrayRef(arguments).drop_back().take_back(fusible.getExtras().size());
  return {*this, fusible.getEpilogue(), {SmallVector<Buffer, 4>(extras), arguments.back()}};
}

void Kernel::check(Expr holds) const {
  Expr status = expr(LoadOp::create(builder, location, builder.getI32Type(), status_));
  StoreOp::create(builder, location, select(holds, status, status.like(1)), status_);
}

void Kernel::finish() {
  builder.setInsertionPointToEnd(status_.getParentBlock());
  if (range_)
    range_->finish(tasks);
  ReturnOp::create(builder, location,
                   LoadOp::create(builder, location, builder.getI32Type(), status_).getResult());
  Block &entry = *status_.getParentBlock();
  lowerExtents(entry, symbols, entry.getArguments().slice(argumentsOf(op).size(), symbols.size()));
}

} // namespace tenon
