#include "ir/Choices.h"
#include "passes/Passes.h"

namespace tenon {
namespace {

constexpr int64_t cacheLine = 64;

/// Hands out the lowest gap that fits, so that the same few addresses stay in cache.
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
  return roundUp(std::max<int64_t>(bytesOf(tensor), 1), cacheLine);
}

} // namespace

void planMemory(FuncOp function) {
  Block &body = function.front();

  // What is written into a concat lives in the outermost one: its home.
  llvm::DenseMap<Value, Value> homes;
  auto homeOf = [&](Value value) { return homes.lookup_or(rootOf(value), rootOf(value)); };
  for (Operation &op : llvm::reverse(body))
    if (auto concat = dyn_cast<ConcatOp>(op))
      for (Value input : concat.getInputs())
        homes[rootOf(input)] = homeOf(concat);

  llvm::DenseMap<Value, Place> places;
  for (auto [number, output] : llvm::enumerate(body.getTerminator()->getOperands()))
    if (bytesOf(output) > 0)
      places[homeOf(output)] = {MemorySpace::Output, static_cast<int64_t>(number)};

  llvm::DenseMap<Value, Operation *> lastUsers;
  for (Operation &op : body)
    if (isKernel(&op))
      for (Value argument : argumentsOf(&op))
        lastUsers[homeOf(argument)] = &op;

  Arena arena;
  for (Operation &op : body) {
    if (!isKernel(&op) && !isa<ConcatOp>(op))
      continue;
    for (Value result : op.getResults()) {
      Value home = homeOf(result);
      if (!places.contains(home))
        places[home] = {MemorySpace::Arena, arena.allocate(paddedBytes(home))};
      setPlace(result, places[home]);
    }
    for (Value argument : argumentsOf(&op)) {
      Value home = homeOf(argument);
      auto place = places.find(home);
      if (place != places.end() && place->second.space == MemorySpace::Arena &&
          lastUsers.lookup(home) == &op) {
        arena.release(place->second.position, paddedBytes(home));
        lastUsers.erase(home);
      }
    }
  }
  function->setAttr(arenaBytesAttr, mlir::Builder(function).getI64IntegerAttr(arena.size()));
}

} // namespace tenon
