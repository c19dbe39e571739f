// Emits the LLVM dialect's loads, calls and early returns, for lowering a host program.
#pragma once

#include "ir/Ops.h"
#include "runtime/ModuleAbi.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace tenon {

/// Every field of the ABI's structs is as wide as a pointer, so it is found by its position. The
/// exception is `TenonMemory::failed`, so the position of what follows it depends on the target.
enum AbiField {
  CallInputs = offsetof(TenonCall, inputs) / sizeof(void *),
  CallOutputs = offsetof(TenonCall, outputs) / sizeof(void *),
  CallWeights = offsetof(TenonCall, weights) / sizeof(void *),
  CallArena = offsetof(TenonCall, arena) / sizeof(void *),
  CallScratch = offsetof(TenonCall, scratch) / sizeof(void *),
  CallHost = offsetof(TenonCall, host) / sizeof(void *),
  CallShapes = offsetof(TenonCall, shapes) / sizeof(void *),
  CallMemory = offsetof(TenonCall, memory) / sizeof(void *),
  CallCancel = offsetof(TenonCall, cancel) / sizeof(void *),
  CallShouldStop = offsetof(TenonCall, should_stop) / sizeof(void *),
  HostLaunch = offsetof(TenonHost, launch) / sizeof(void *),
  MemoryOutput = offsetof(TenonMemory, output) / sizeof(void *),
  MemoryReserve = offsetof(TenonMemory, reserve) / sizeof(void *),
  MemoryReserveScratch = offsetof(TenonMemory, reserve_scratch) / sizeof(void *),
  MemoryRead = offsetof(TenonMemory, read) / sizeof(void *),
  MemoryFailed = offsetof(TenonMemory, failed) / sizeof(void *),
};

class AbiBuilder {
public:
  AbiBuilder(mlir::MLIRContext *context, int64_t pointerBytes);

  template <typename Op, typename... Arguments>
  Op create(Arguments &&...arguments) {
    return Op::create(builder, builder.getUnknownLoc(), std::forward<Arguments>(arguments)...);
  }

  Value constant(Type type, int64_t number);
  Value isZero(Value value);
  Value isNonzero(Value value);

  /// Truncates an i64 to the width of a pointer.
  Value toWord(Value value);

  /// The address of an element of an array.
  Value slot(Value array, Type element, size_t position);

  /// An element of an array of pointers.
  Value load(Value array, size_t position);

  /// Room for `count` values, allocated at the start of the function that is being built.
  Value allocate(Type element, size_t count = 1);

  Value call(Type result, Value functionPointer, ArrayRef<Value> arguments);

  // These two split the block, and leave the builder at the start of its second half.

  /// If `failed` holds, returns `status` after `note`, which may be null.
  void returnIf(Value failed, Value status, function_ref<void()> note = {});
  void branch(Value condition, function_ref<void()> ifTrue, function_ref<void()> ifFalse);

  OpBuilder builder;
  int64_t pointerBytes;
  Type pointer, i32, i64, word;
};

} // namespace tenon
