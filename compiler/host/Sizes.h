// The sizes that a host program knows at one point, and its checks of them.
#pragma once

#include "compiler/host/HostEmitter.h"
#include "ir/extents/Lowering.h"

#include <set>

namespace tenon {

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
