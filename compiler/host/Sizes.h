// The sizes that a host program knows at one point, and its checks of them.
#pragma once

#include "ir/extents/Lowering.h"

#include <set>

namespace tenon {

/// What all parts of one host program emit through.
class HostEmitter {
public:
  /// The messages of the checks go to `checks`, and the first has the status `firstStatus`.
  HostEmitter(OpBuilder &builder, Value call, std::vector<std::string> &checks, int64_t firstStatus)
      : builder(builder), location(builder.getUnknownLoc()), call(call), checks_(checks),
        firstStatus_(firstStatus) {}

  template <typename Op, typename... Arguments>
  Op create(Arguments &&...arguments) const {
    return Op::create(builder, location, std::forward<Arguments>(arguments)...);
  }

  Expr expr(Value value) const { return {builder, location, value}; }
  Expr integer(int64_t number) const;
  Type addressType() const;
  Value offset(Value address, Expr bytes) const;

  /// Ends the run with `message`, as in `tenon.require`, unless `low` <= `value` <= `high`.
  void require(Expr value, Expr low, Expr high, StringRef message);

  /// Emits `ifTrue` and `ifFalse`, which may be null, as the two sides of a branch.
  void branch(Expr condition, function_ref<void()> ifTrue, function_ref<void()> ifFalse = {}) const;

  /// Repeats `trip` until the i1 that it gives is false.
  void repeat(function_ref<Expr()> trip) const;

  OpBuilder &builder;
  Location location;
  Value call;

private:
  std::vector<std::string> &checks_;
  int64_t firstStatus_;
};

/// An i64 or an address that branches and loops may change.
class HostVariable {
public:
  HostVariable(const HostEmitter &emitter, Type type);
  HostVariable(const HostEmitter &emitter, Value initial);

  Expr get() const;
  void set(Value value) const;

private:
  const HostEmitter *emitter_;
  Type type_;
  Value variable_;
};

/// The user's text as part of a check's message, in which braces have a meaning.
std::string quoted(StringRef name);

/// A check's message, after the nodes that `location` names.
std::string inNodes(Location location, StringRef message);

/// It emits each value and each check once. So copy it to go into a branch or a loop.
class Sizes {
public:
  explicit Sizes(HostEmitter &emitter)
      : emitter_(&emitter), values_(emitter.builder, emitter.location) {}

  bool knows(ArrayRef<Extent> extents) const;
  Expr operator()(Extent extent) { return values_(extent); }
  SmallVector<Value> valuesOf(ArrayRef<Extent> extents);

  /// Gives `symbol` its value, or ends the run with `message` if that is outside its range.
  void define(Extent symbol, Expr value, StringRef message);

  /// The same, for a value that is known to be in the range.
  void bind(Extent symbol, Expr value) { values_.bind(symbol, value); }

  /// Takes the dimensions of a tensor that the branch or loop at `location` passes on. Each extent
  /// of `shape` that is a new symbol gets its value, and the others are checked.
  void receive(ArrayRef<Extent> shape, ValueRange dimensions, Location location);

  /// Emits nothing for what is known to hold.
  void require(Extent value, Extent low, Extent high, function_ref<std::string()> message);

  /// Ends the run if a product in one of `extents` is so large that sums of such could overflow.
  /// This comes before any other use of them.
  void requireNoOverflow(ArrayRef<Extent> extents);

private:
  Expr magnitudeOf(Extent extent);
  void requireProductAtMost(Extent product, int64_t most);

  HostEmitter *emitter_;
  ExtentValues values_;
  std::set<std::array<int64_t, 3>> required_;
  llvm::DenseMap<const Formula *, int64_t> productBounds_;
};

} // namespace tenon
