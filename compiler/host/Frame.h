// Emits one call of a lowered function into a host program with open sizes. Callees are inlined.
#pragma once

#include "compiler/Launch.h"
#include "compiler/host/Sizes.h"
#include "ir/ControlFlow.h"
#include "ir/Stages.h"
#include "ir/support/Invariant.h"

#include "llvm/ADT/MapVector.h"

namespace tenon {

/// What the frames of one program share.
struct OpenProgram {
  HostEmitter &emitter;
  ArrayRef<Launch> launches;
  WeightPool &pool;
  int64_t largestIndex; ///< that the target's `intptr_t` holds
  Value weights;
  HostVariable scratch; ///< moves when it grows, which a branch may make it do
  llvm::DenseMap<Operation *, Integers> steps{};      ///< by kernel
  llvm::DenseMap<Operation *, int64_t> firstArenas{}; ///< by function
  int64_t firstStateOutput = 0;                       ///< among the model's results
  std::optional<int64_t> scratchArena; ///< for a device that takes scratch as a buffer
};

/// Whatever needs only sizes is done as soon as they are known: first the checks, then the requests
/// for outputs, and then those for arenas and scratch. So bad inputs fail before any launch.
class Frame {
public:
  /// Gives the memory for the function's result `number`, once its shape is known. The frame asks
  /// the caller of the program for a result that is part of the state.
  using PlaceOutput = function_ref<Value(size_t number, ArrayRef<Extent> shape)>;

  Frame(OpenProgram &program, FuncOp function, Sizes known);

  /// Makes the checks and reserves the memory that the known sizes decide. A loop does this before
  /// its first trip, which leaves the trips only what changes.
  void prepare();

  /// Emits the function's ops, once `inputs` and the sizes of the arguments are set.
  void run(PlaceOutput placeOutput);

  /// Makes `operand` of the branch or loop in `caller` the argument `number`.
  void pass(Frame &caller, mlir::OpOperand &operand, size_t number);

  Value addressOf(Value tensor);

  /// The one element of a tensor, after all launches so far.
  Expr read(Value tensor);

  /// The program's number for the arena that a result of a branch or a loop has to itself.
  int64_t ownArenaOf(Value result) const;
  void setAddress(Value result, Value address);

  Value reserve(Expr arena, Expr bytes, Expr kept);
  Value reserve(Expr arena, Extent bytes);

  OpenProgram &program;
  HostEmitter &emitter;
  FuncOp function;
  Stages stages;
  Sizes sizes;
  SmallVector<Value> inputs, outputs; ///< the addresses of the arguments and the results

private:
  void listNeeds();
  void listTensor(Value tensor, Location location);
  void checkSizes();
  void placeOutputs(PlaceOutput placeOutput);
  Value askForState(int64_t state, ArrayRef<Extent> shape, ArrayRef<Extent> written);
  void reserveMemory();
  void requireIndexable(Extent extent);
  Value addressOf(const Argument &argument);
  void emitLaunch(Operation *kernel, int64_t step);

  SmallVector<Value> arenas_;
  Value scratch_; ///< as it is in the present stage

  // What waits for its sizes to be known.
  SmallVector<RequireOp> requirements_;
  llvm::MapVector<const Formula *, Location> dimensions_; ///< with the first op that has each
  llvm::SetVector<const Formula *> formulas_;             ///< that must not overflow
  SmallVector<Extent> tasks_, scratchBytes_;
  SmallVector<std::pair<int64_t, Extent>> arenaBytes_;
};

void emitBranch(Frame &frame, BranchOp branch);
void emitLoop(Frame &frame, LoopOp loop);

} // namespace tenon
