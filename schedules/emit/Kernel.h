// The function that a generator fills in. It computes one task:
//
//   i32 kernel(ptr arguments..., i64 symbols..., ptr scratch, i64 task)
//
// The symbols are those of `symbolsOf`. It is never launched when all its results are empty.
#pragma once

#include "schedules/emit/Epilogue.h"

#include <memory>

namespace tenon {

class Kernel : public Emitter {
public:
  /// Starts a function for `op` at the builder's position.
  Kernel(OpBuilder &builder, Operation *op, const Target &target, StringRef name);
  Kernel(const Kernel &) = delete;

  /// Declares the grid of tasks, as in a GPU launch, and gives this task's position in it.
  Point task(ArrayRef<Extent> counts);

  /// Memory of this thread's own, which holds nothing from task to task; float32 unless given.
  Buffer scratch(const Layout &layout, Type element);
  Buffer scratch(const Layout &layout) { return scratch(layout, builder.getF32Type()); }
  Buffer scratch(ArrayRef<Extent> shape) { return scratch(Layout::plain(shape)); }

  /// The epilogue of a `Fusible` op.
  Epilogue epilogue() const;

  /// Makes the function fail, once it ends, unless the i1 `holds`.
  void check(Expr holds) const;

  /// Ends the function.
  void finish();

  Operation *op;
  SmallVector<Buffer, 4> arguments; ///< as `argumentsOf` lists them
  SmallVector<Extent> symbols;      ///< empty unless some size is open
  /// If set, no more tasks than this are launched, and each loops over its share of the grid.
  std::optional<Extent> mostTasks;
  Extent tasks = 1;
  Extent scratchBytes = 0;

private:
  Value scratch_, task_, status_;
  std::shared_ptr<const RunningRange> range_; ///< of the result, if the kernel is to find it
};

/// A stride of at least `floats` between parts of a scratch that are used together. It is an odd
/// number of cache lines, so that the parts fall into different sets of the cache.
constexpr int64_t offCacheSets(int64_t floats) { return roundUp(floats, 32) + 16; }

} // namespace tenon
