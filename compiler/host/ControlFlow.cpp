// Branches and loops in a host program. A loop is:
//
//   if (there is a first trip) {
//     the checks and the memory that are the same for all trips
//     do { poll; the body; } while (there is another trip)
//   }
#include "compiler/host/Frame.h"
#include "ir/State.h"
#include "ir/host/HostOps.h"

namespace tenon {
namespace {

Value returned(FuncOp function, size_t number) {
  return function.front().getTerminator()->getOperand(number);
}

/// The address and the dimensions of a tensor that differs from branch to branch, or from trip to
/// trip.
class TensorVariable {
public:
  /// `forms` are the values that it stands for, in the caller and in the callees.
  TensorVariable(Frame &caller, ArrayRef<Value> forms)
      : address(caller.emitter, caller.emitter.addressType()) {
    for (auto [dimension, extent] : llvm::enumerate(shapeOf(forms.front()))) {
      auto agrees = [&](Value form) { return shapeOf(form)[dimension] == extent; };
      dimensions.emplace_back();
      if (!caller.sizes.knows(extent) || !llvm::all_of(forms, agrees))
        dimensions.back().emplace(caller.emitter, caller.emitter.builder.getI64Type());
    }
  }

  void set(Frame &frame, Value tensor, Value start) const {
    address.set(start);
    for (auto [variable, extent] : llvm::zip_equal(dimensions, shapeOf(tensor)))
      if (variable)
        variable->set(frame.sizes(extent));
  }

  /// Gives the sizes to `tensor`, which is one of the frame's.
  void giveSizes(Frame &frame, Value tensor, Location location) const {
    SmallVector<Value> values;
    for (auto [variable, extent] : llvm::zip_equal(dimensions, shapeOf(tensor)))
      values.push_back(variable ? variable->get() : frame.sizes(extent));
    frame.sizes.receive(shapeOf(tensor), values, location);
  }

  void becomeResult(Frame &frame, Value result) const {
    giveSizes(frame, result, result.getLoc());
    if (frame.stages.hasOwnArena(result) || isStateFromBranch(result))
      frame.setAddress(result, address.get());
  }

  HostVariable address;
  SmallVector<std::optional<HostVariable>> dimensions; ///< null where it is always the same
};

/// Each trip reads it where the trip before wrote it, and writes it to the other of two arenas.
class Carried {
public:
  Carried(Frame &caller, Value initial, Value argument, Value next, Value result)
      : value(caller, {initial, argument, next, result}), arena_(caller.ownArenaOf(result)) {
    value.set(caller, initial, caller.addressOf(initial));
  }

  /// Reserves both arenas, unless the size of `next` changes from trip to trip.
  void prepare(Frame &body, Value next) {
    if (body.sizes.knows(shapeOf(next)))
      for (int64_t arena : {arena_, arena_ + 1})
        buffers_.push_back(body.reserve(body.sizes(arena), bytesOf(next)));
  }

  Value place(Frame &body, Value next, Expr counter) const {
    Expr parity = counter & 1;
    if (buffers_.empty())
      return body.reserve(parity + arena_, bytesOf(next));
    return select(equal(parity, 0), counter.with(buffers_[0]), counter.with(buffers_[1]));
  }

  TensorVariable value;

private:
  int64_t arena_;
  SmallVector<Value, 2> buffers_;
};

/// A result to which each trip adds rows. If its size is not known beforehand, its arena doubles
/// whenever it is full.
class ScanOutput {
public:
  ScanOutput(Frame &caller, Value result)
      : result_(result), address_(caller.emitter, caller.emitter.addressType()),
        capacity_(caller.emitter, caller.sizes(0).value()) {
    if (caller.stages.hasOwnArena(result))
      arena_ = caller.ownArenaOf(result);
    address_.set(arena_ ? caller.reserve(caller.sizes(*arena_), 0) : caller.addressOf(result));
    dimensions_.emplace_back(caller.emitter, caller.sizes(0).value());
    for (Extent extent : shapeOf(result).drop_front())
      dimensions_.emplace_back(
          caller.emitter,
          caller.sizes(caller.sizes.knows(extent) ? extent : extent.lowest()).value());
  }

  Value place(Frame &body, ArrayRef<Extent> part, Expr counter) const {
    HostEmitter &emitter = body.emitter;
    ArrayRef<Extent> whole = shapeOf(result_), row = part.take_back(whole.size() - 1);
    checkRow(body, row, counter);

    Expr before = dimensions_.front().get();
    Expr rows = before + body.sizes(part.size() == whole.size() ? part.front() : 1);
    Expr mostRows = body.sizes(arena_ ? whole.front().highest() : whole.front());
    emitter.require(rows, body.sizes(0), mostRows,
                    inNodes(result_.getLoc(), "a scan output has {value} rows, and {high} fit"));
    dimensions_.front().set(rows);

    Expr rowBytes = body.sizes(productOf(row) * bytesOf(elementOf(result_)));
    Expr start = before * rowBytes;
    if (arena_)
      grow(body, start, rows * rowBytes);
    return emitter.offset(address_.get(), start);
  }

  void finish(Frame &caller) const {
    auto values = llvm::map_to_vector(
        dimensions_, [](const HostVariable &variable) { return variable.get().value(); });
    caller.sizes.receive(shapeOf(result_), values, result_.getLoc());
    if (arena_)
      caller.setAddress(result_, address_.get());
  }

private:
  /// The first trip decides the dimensions that the caller does not know.
  void checkRow(Frame &body, ArrayRef<Extent> row, Expr counter) const {
    for (auto [dimension, extent] : llvm::enumerate(row)) {
      Extent wanted = shapeOf(result_)[dimension + 1];
      if (extent.isFixed() && extent == wanted)
        continue;
      const HostVariable &variable = dimensions_[dimension + 1];
      Expr actual = body.sizes(extent), expected = variable.get();
      if (arena_)
        expected = select(equal(counter, 0), actual, expected);
      body.emitter.require(actual, expected, expected,
                           inNodes(result_.getLoc(),
                                   "a dimension of a scan output is {value}, and must stay {low}"));
      variable.set(actual);
    }
  }

  void grow(Frame &body, Expr used, Expr needed) const {
    HostEmitter &emitter = body.emitter;
    int64_t largest = std::min(bytesOf(result_).highest(), body.program.largestIndex);
    emitter.branch(needed > capacity_.get(), [&] {
      Expr bytes = maximum(needed, minimum(needed * 2, largest));
      capacity_.set(bytes);
      address_.set(body.reserve(emitter.integer(unwrap(arena_)), bytes, used));
    });
  }

  Value result_;
  std::optional<int64_t> arena_;
  HostVariable address_, capacity_;
  SmallVector<HostVariable> dimensions_; ///< so far
};

class LoopEmitter {
public:
  LoopEmitter(Frame &caller, LoopOp loop)
      : caller_(caller), emitter_(caller.emitter), loop_(loop), function_(calleesOf(loop).front()),
        firstCarried_(loop.getCondition() ? 1 : 0), counter_(emitter_, caller.sizes(0).value()) {
    for (auto [number, initial] : llvm::enumerate(loop.getInitial()))
      carried_.emplace_back(caller, initial, function_.getArgument(number), next(number),
                            loop.getResult(number));
    for (Value result : loop.getResults().drop_front(carried_.size()))
      scans_.emplace_back(caller, result);
    if (std::optional<Extent> trips = loop.getTrips()) {
      caller.sizes.requireNoOverflow(*trips);
      trips_ = caller.sizes(*trips);
    }
  }

  void emit() {
    emitter_.branch(goesOn(caller_, loop_.getCondition()), [&] {
      Frame body = enter();
      emitter_.repeat([&] { return emitTrip(body); });
    });
    for (auto [carried, result] : llvm::zip(carried_, loop_.getResults()))
      carried.value.becomeResult(caller_, result);
    for (const ScanOutput &scan : scans_)
      scan.finish(caller_);
  }

private:
  Value next(size_t carried) const { return returned(function_, firstCarried_ + carried); }

  /// `condition` may be null.
  Expr goesOn(Frame &frame, Value condition) const {
    Expr hasTrips = counter_.get() < trips_.value_or(emitter_.integer(INT64_MAX));
    return condition ? hasTrips & notEqual(frame.read(condition), 0) : hasTrips;
  }

  Frame enter() {
    // The caller's sizes must not keep values that are computed only if there is a trip.
    Frame outside = caller_, body(caller_.program, function_, caller_.sizes);
    for (auto [number, operand] : llvm::enumerate(loop_.getInputsMutable()))
      body.pass(outside, operand, carried_.size() + number);
    body.prepare();
    for (auto [number, carried] : llvm::enumerate(carried_))
      carried.prepare(body, next(number));
    return body;
  }

  Expr emitTrip(Frame &body) {
    emitter_.create<host::PollOp>(emitter_.call);
    Expr counter = counter_.get();
    body.sizes.define(loop_.getCounter(), counter,
                      inNodes(loop_.getLoc(), "the loop has not ended after {value} trips"));
    for (auto [number, carried] : llvm::enumerate(carried_)) {
      body.inputs[number] = carried.value.address.get();
      carried.value.giveSizes(body, function_.getArgument(number), loop_.getLoc());
    }
    body.run([&](size_t result, ArrayRef<Extent> shape) {
      size_t number = result - firstCarried_;
      return number < carried_.size()
                 ? carried_[number].place(body, next(number), counter)
                 : scans_[number - carried_.size()].place(body, shape, counter);
    });
    for (auto [number, carried] : llvm::enumerate(carried_))
      carried.value.set(body, next(number), body.outputs[firstCarried_ + number]);
    counter_.set(counter + 1);
    return goesOn(body, loop_.getCondition() ? returned(function_, 0) : Value());
  }

  Frame &caller_;
  HostEmitter &emitter_;
  LoopOp loop_;
  FuncOp function_;
  size_t firstCarried_; ///< among the body's results
  HostVariable counter_;
  std::optional<Expr> trips_;
  std::vector<Carried> carried_;
  std::vector<ScanOutput> scans_;
};

/// `caller` is a copy, since it must not keep values that only this side computes.
void emitSide(Frame caller, BranchOp branch, FuncOp function, ArrayRef<TensorVariable> results) {
  Frame callee(caller.program, function, caller.sizes);
  for (auto [number, operand] : llvm::enumerate(branch.getInputsMutable()))
    callee.pass(caller, operand, number);
  callee.run([&](size_t number, ArrayRef<Extent> shape) {
    Value result = branch.getResult(number);
    if (caller.stages.hasOwnArena(result))
      return callee.reserve(callee.sizes(caller.ownArenaOf(result)),
                            bytesOf(returned(function, number)));
    callee.sizes.receive(shapeOf(result), callee.sizes.valuesOf(shape), branch.getLoc());
    return caller.addressOf(result);
  });
  for (auto [number, result] : llvm::enumerate(results))
    result.set(callee, returned(function, number), callee.outputs[number]);
}

} // namespace

void emitBranch(Frame &frame, BranchOp branch) {
  SmallVector<FuncOp, 2> sides = calleesOf(branch);
  SmallVector<TensorVariable> results;
  for (auto [number, result] : llvm::enumerate(branch.getResults()))
    results.push_back({frame, {result, returned(sides[0], number), returned(sides[1], number)}});
  Extent test = branch.getTest().value_or(0);
  frame.sizes.requireNoOverflow(test);
  Expr condition = branch.getCondition() ? frame.read(branch.getCondition()) : frame.sizes(test);
  frame.emitter.branch(
      notEqual(condition, 0), [&] { emitSide(frame, branch, sides[0], results); },
      [&] { emitSide(frame, branch, sides[1], results); });
  for (auto [variable, result] : llvm::zip_equal(results, branch.getResults()))
    if (frame.stages.hasOwnArena(result) || isStateFromBranch(result))
      variable.becomeResult(frame, result);
}

void emitLoop(Frame &frame, LoopOp loop) { LoopEmitter(frame, loop).emit(); }

} // namespace tenon
