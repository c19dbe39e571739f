#include "compiler/codegen/AbiBuilder.h"

namespace LLVM = mlir::LLVM;

namespace tenon {

AbiBuilder::AbiBuilder(mlir::MLIRContext *context, int64_t pointerBytes)
    : builder(context), pointerBytes(pointerBytes), pointer(LLVM::LLVMPointerType::get(context)),
      i32(builder.getI32Type()), i64(builder.getI64Type()),
      word(builder.getIntegerType(8 * pointerBytes)) {}

Value AbiBuilder::constant(Type type, int64_t number) {
  return create<LLVM::ConstantOp>(type, number);
}

Value AbiBuilder::isZero(Value value) {
  Value zero = create<LLVM::ZeroOp>(value.getType());
  return create<LLVM::ICmpOp>(LLVM::ICmpPredicate::eq, value, zero);
}

Value AbiBuilder::isNonzero(Value value) {
  Value zero = create<LLVM::ZeroOp>(value.getType());
  return create<LLVM::ICmpOp>(LLVM::ICmpPredicate::ne, value, zero);
}

Value AbiBuilder::toWord(Value value) {
  if (word == i64)
    return value;
  return create<LLVM::TruncOp>(word, value);
}

Value AbiBuilder::slot(Value array, Type element, size_t position) {
  if (position == 0)
    return array;
  LLVM::GEPArg index(static_cast<int32_t>(position));
  return create<LLVM::GEPOp>(pointer, element, array, ArrayRef(index));
}

Value AbiBuilder::load(Value array, size_t position) {
  return create<LLVM::LoadOp>(pointer, slot(array, pointer, position), pointerBytes);
}

Value AbiBuilder::allocate(Type element, size_t count) {
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(&builder.getInsertionBlock()->getParent()->front());
  return create<LLVM::AllocaOp>(pointer, LLVM::LLVMArrayType::get(element, count),
                                constant(i32, 1));
}

Value AbiBuilder::call(Type result, Value functionPointer, ArrayRef<Value> arguments) {
  auto type =
      LLVM::LLVMFunctionType::get(result, llvm::to_vector(ValueRange(arguments).getTypes()));
  SmallVector<Value> operands{functionPointer};
  llvm::append_range(operands, arguments);
  return create<LLVM::CallOp>(type, operands).getResult();
}

void AbiBuilder::returnIf(Value failed, Value status, function_ref<void()> note) {
  Block *before = builder.getInsertionBlock();
  Block *after = before->splitBlock(builder.getInsertionPoint());
  Block *exit = builder.createBlock(before->getParent(), before->getParent()->end());
  if (note)
    note();
  create<LLVM::ReturnOp>(status);
  builder.setInsertionPointToEnd(before);
  create<LLVM::CondBrOp>(failed, exit, after);
  builder.setInsertionPointToStart(after);
}

void AbiBuilder::branch(Value condition, function_ref<void()> ifTrue,
                        function_ref<void()> ifFalse) {
  Block *before = builder.getInsertionBlock();
  Block *after = before->splitBlock(builder.getInsertionPoint());
  auto addSide = [&](function_ref<void()> emit) {
    if (!emit)
      return after;
    Block *side = builder.createBlock(after);
    emit();
    create<LLVM::BrOp>(after);
    return side;
  };
  Block *first = addSide(ifTrue), *second = addSide(ifFalse);
  builder.setInsertionPointToEnd(before);
  create<LLVM::CondBrOp>(condition, first, second);
  builder.setInsertionPointToStart(after);
}

} // namespace tenon
