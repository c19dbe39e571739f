// A linear scan over the kernels: a buffer is allocated in the arena when it is first written, and
// released after the last kernel that uses it.
#include "ir/Choices.h"
#include "passes/Passes.h"

#include "llvm/ADT/SetVector.h"

namespace tenon {
namespace {

constexpr int64_t cacheLine = 64;

/// A first-fit allocator. It hands out the lowest gap that fits, so that the same few addresses
/// stay in cache.
class Arena {
public:
  int64_t allocate(int64_t bytes) {
    auto gap =
        llvm::find_if(gaps_, [&](auto entry) { return entry.second - entry.first >= bytes; });
    auto [start, end] = *gap;
    gaps_.erase(gap);
    if (start + bytes < end)
      gaps_[start + bytes] = end;
    size_ = std::max(size_, start + bytes);
    return start;
  }

  void release(int64_t start, int64_t bytes) {
    int64_t end = start + bytes;
    if (auto after = gaps_.extract(end))
      end = after.mapped();
    auto before = gaps_.lower_bound(start);
    if (before != gaps_.begin() && (--before)->second == start)
      start = before->first;
    gaps_[start] = end;
  }

  int64_t size() const { return size_; }

private:
  std::map<int64_t, int64_t> gaps_{{0, INT64_MAX}}; ///< from start to end
  int64_t size_ = 0;
};

int64_t paddedBytes(Value tensor) {
  return roundUp(std::max<int64_t>(bytesOf(tensor).fixed(), 1), cacheLine);
}

/// Which tensors share a buffer, and how long each buffer is live.
class Liveness {
public:
  explicit Liveness(Block &body) {
    for (Operation &op : llvm::reverse(body))
      if (auto concat = dyn_cast<ConcatOp>(op))
        for (Value input : concat.getInputs())
          concats_[rootOf(input)] = bufferOf(concat);
    for (Operation &op : body)
      if (isKernel(&op))
        for (Value argument : argumentsOf(&op))
          lastUsers_[bufferOf(argument)] = &op;
  }

  /// The tensor whose buffer holds `value`: its root, or the outermost concat that takes that.
  Value bufferOf(Value value) const { return concats_.lookup_or(rootOf(value), rootOf(value)); }

  /// The buffers that `op` is the last to use.
  llvm::SmallSetVector<Value, 4> deadAfter(Operation *op) const {
    llvm::SmallSetVector<Value, 4> dead;
    for (Value argument : argumentsOf(op))
      if (lastUsers_.lookup(bufferOf(argument)) == op)
        dead.insert(bufferOf(argument));
    return dead;
  }

private:
  llvm::DenseMap<Value, Value> concats_;
  llvm::DenseMap<Value, Operation *> lastUsers_;
};

} // namespace

void planMemory(FuncOp function) {
  Block &body = function.front();
  Liveness liveness(body);

  llvm::DenseMap<Value, Place> places;
  for (auto [number, output] : llvm::enumerate(body.getTerminator()->getOperands()))
    if (bytesOf(output) > 0)
      places[liveness.bufferOf(output)] = {MemorySpace::Output, static_cast<int64_t>(number)};

  Arena arena;
  for (Operation &op : body) {
    if (!isKernel(&op) && !isa<ConcatOp>(op))
      continue;
    SmallVector<Place> resultPlaces;
    for (Value result : op.getResults()) {
      Value buffer = liveness.bufferOf(result);
      if (!places.contains(buffer))
        places[buffer] = {MemorySpace::Arena, arena.allocate(paddedBytes(buffer))};
      resultPlaces.push_back(places[buffer]);
    }
    setPlaces(&op, resultPlaces);

    for (Value buffer : liveness.deadAfter(&op)) {
      auto place = places.find(buffer);
      if (place != places.end() && place->second.space == MemorySpace::Arena)
        arena.release(place->second.position.fixed(), paddedBytes(buffer));
    }
  }
  function->setAttr(arenaBytesAttr, mlir::Builder(function).getI64IntegerAttr(arena.size()));
}

} // namespace tenon
