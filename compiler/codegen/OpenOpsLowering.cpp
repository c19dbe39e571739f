#include "compiler/codegen/OpenOpsLowering.h"

#include "ir/host/HostOps.h"

#include "llvm/ADT/TypeSwitch.h"

namespace LLVM = mlir::LLVM;

namespace tenon {
namespace {

/// Addresses and the call are pointers by now, so the ops' typed getters would fail on them.
Value callOf(Operation *op) { return op->getOperand(0); }

void storeAll(AbiBuilder &abi, ValueRange numbers, Value array) {
  for (auto [position, number] : llvm::enumerate(numbers))
    abi.create<LLVM::StoreOp>(number, abi.slot(array, abi.i64, position));
}

/// Calls one of the functions of `TenonMemory` that give an address.
Value request(AbiBuilder &abi, Operation *op, size_t function, SmallVector<Value> arguments) {
  Value memory = abi.load(callOf(op), CallMemory);
  arguments.insert(arguments.begin(), memory);
  Value address = abi.call(abi.pointer, abi.load(memory, function), arguments);
  Value failed = abi.isZero(address);
  abi.returnIf(failed, abi.constant(abi.i32, TENON_REFUSED));
  return address;
}

Value lower(AbiBuilder &abi, host::VariableOp) { return abi.allocate(abi.i64); }

Value lower(AbiBuilder &abi, host::SetOp op) {
  abi.create<LLVM::StoreOp>(op->getOperand(1), op->getOperand(0));
  return nullptr;
}

Value lower(AbiBuilder &abi, host::GetOp op) {
  return abi.create<LLVM::LoadOp>(op->getResult(0).getType(), op->getOperand(0));
}

Value lower(AbiBuilder &abi, host::DimensionOp op) {
  Value shape = abi.load(abi.load(callOf(op), CallShapes), op.getInput());
  return abi.create<LLVM::LoadOp>(abi.i64, abi.slot(shape, abi.i64, op.getDimension()));
}

Value lower(AbiBuilder &abi, host::RequireOp op) {
  Value below = abi.create<LLVM::ICmpOp>(LLVM::ICmpPredicate::slt, op.getValue(), op.getLow());
  Value above = abi.create<LLVM::ICmpOp>(LLVM::ICmpPredicate::sgt, op.getValue(), op.getHigh());
  Value failed = abi.create<LLVM::OrOp>(below, above);
  abi.returnIf(failed, abi.constant(abi.i32, op.getStatus()), [&] {
    storeAll(abi, op->getOperands().drop_front(),
             abi.slot(abi.load(callOf(op), CallMemory), abi.pointer, MemoryFailed));
  });
  return nullptr;
}

Value lower(AbiBuilder &abi, host::PollOp op) {
  Value flag = abi.load(callOf(op), CallCancel);
  auto poll = [&] {
    auto value = abi.create<LLVM::LoadOp>(abi.i32, flag);
    value.setVolatile_(true);
    Value isCancelled = abi.isNonzero(value);
    abi.returnIf(isCancelled, abi.constant(abi.i32, TENON_CANCELLED));
  };
  abi.branch(abi.isNonzero(flag), poll, nullptr);

  Value shouldStop = abi.load(callOf(op), CallShouldStop);
  auto ask = [&] {
    Value answer = abi.call(abi.i32, shouldStop, {abi.load(callOf(op), CallMemory)});
    Value isCancelled = abi.isNonzero(answer);
    abi.returnIf(isCancelled, abi.constant(abi.i32, TENON_CANCELLED));
  };
  abi.branch(abi.isNonzero(shouldStop), ask, nullptr);
  return nullptr;
}

Value storeShape(AbiBuilder &abi, ValueRange extents) {
  Value shape = abi.allocate(abi.i64, std::max<size_t>(extents.size(), 1));
  storeAll(abi, extents, shape);
  return shape;
}

Value lower(AbiBuilder &abi, host::AskOutputOp op) {
  Value shape = storeShape(abi, op.getShape());
  return request(abi, op, MemoryOutput, {abi.constant(abi.i32, op.getIndex()), shape});
}

Value lower(AbiBuilder &abi, host::UpdateOp op) {
  size_t update = MemoryFailed + sizeof(TenonMemory::failed) / abi.pointerBytes;
  Value shape = storeShape(abi, op.getShape());
  return request(abi, op, update,
                 {abi.constant(abi.i32, op.getIndex()), shape, op.getBegin(), op.getEnd()});
}

Value lower(AbiBuilder &abi, host::ReserveOp op) {
  Value arena = abi.create<LLVM::TruncOp>(abi.i32, op.getArena());
  return request(abi, op, MemoryReserve, {arena, op.getBytes(), op.getKept()});
}

Value lower(AbiBuilder &abi, host::ReserveScratchOp op) {
  return request(abi, op, MemoryReserveScratch, {op.getBytes()});
}

Value lower(AbiBuilder &abi, host::ReadOp op) {
  Value address = op->getOperand(1), result = abi.allocate(abi.i64);
  Value memory = abi.load(callOf(op), CallMemory), read = abi.load(memory, MemoryRead);
  auto fromDevice = [&] {
    Value bytes = abi.constant(abi.i32, op.getBytes());
    Value failed = abi.isNonzero(abi.call(abi.i32, read, {memory, address, bytes, result}));
    abi.returnIf(failed, abi.constant(abi.i32, TENON_REFUSED));
  };
  auto fromMemory = [&] {
    Value value = abi.create<LLVM::LoadOp>(abi.builder.getIntegerType(8 * op.getBytes()), address);
    if (value.getType() != abi.i64)
      value = abi.create<LLVM::ZExtOp>(abi.i64, value);
    abi.create<LLVM::StoreOp>(value, result);
  };
  abi.branch(abi.isNonzero(read), fromDevice, fromMemory);
  return abi.create<LLVM::LoadOp>(abi.i64, result);
}

} // namespace

Value lowerOpenOp(AbiBuilder &abi, Operation *op) {
  return llvm::TypeSwitch<Operation *, Value>(op)
      .Case<host::VariableOp, host::SetOp, host::GetOp, host::DimensionOp, host::RequireOp,
            host::PollOp, host::AskOutputOp, host::UpdateOp, host::ReserveOp,
            host::ReserveScratchOp, host::ReadOp>([&](auto typed) { return lower(abi, typed); });
}

} // namespace tenon
