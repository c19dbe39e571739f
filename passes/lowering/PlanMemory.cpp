// A buffer is live from when it is first written until the last op that uses it. Those of fixed
// size are placed by a linear scan, at the bottom of arena 0. Those of open size share slots, which
// lie one above the other in the arena of the stage at which their sizes are known.
#include "ir/Choices.h"
#include "ir/ControlFlow.h"
#include "ir/HalfStorage.h"
#include "ir/Places.h"
#include "ir/Quantization.h"
#include "ir/Stages.h"
#include "ir/extents/LargeSizes.h"
#include "ir/support/Invariant.h"
#include "passes/Passes.h"

#include "llvm/ADT/MapVector.h"

namespace tenon {
namespace {

constexpr int64_t cacheLine = 64;

/// A first-fit allocator. It hands out the lowest gap that fits, so that the same few addresses
/// stay in cache.
class FirstFit {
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

bool needsPlaces(Operation *op) {
  return isKernel(op) || isa<ConcatOp, PartialRangesOp>(op) || isCall(op);
}

struct Buffer {
  Extent bytes;        ///< padded to whole cache lines
  int64_t first, last; ///< the positions of the ops at which it is live
  std::optional<Place> place;
  int64_t arena = 0;

  bool overlaps(const Buffer &other) const { return first <= other.last && other.first <= last; }
};

/// Which tensors share a buffer, and how long each buffer is live.
class Liveness {
public:
  explicit Liveness(Block &body) {
    for (Operation &op : llvm::reverse(body))
      if (auto concat = dyn_cast<ConcatOp>(op))
        for (Value input : concat.getInputs())
          if (!isa<mlir::BlockArgument>(rootOf(input))) // a part of the state, which stays in place
            concats_[rootOf(input)] = ownerOf(concat);
    for (auto [position, op] : llvm::enumerate(body))
      visit(&op, static_cast<int64_t>(position));
    // After no trip, a loop's result is its initial value itself.
    for (Operation &op : llvm::reverse(body))
      if (auto loop = dyn_cast<LoopOp>(op))
        for (auto [initial, result] : llvm::zip(loop.getInitial(), loop.getResults()))
          keepUntil(initial, bufferOf(result)->last);
  }

  /// Null for an argument or a constant.
  Buffer *bufferOf(Value value) {
    auto *found = buffers.find(ownerOf(value));
    return found == buffers.end() ? nullptr : &found->second;
  }

  /// By the tensor that owns each, in the order in which they are first written.
  llvm::MapVector<Value, Buffer> buffers;

private:
  /// The root of `value`, or the outermost concat that takes that.
  Value ownerOf(Value value) const { return concats_.lookup_or(rootOf(value), rootOf(value)); }

  void visit(Operation *op, int64_t position) {
    if (needsPlaces(op)) {
      for (Value result : tensorsWrittenBy(op)) {
        Extent bytes = productOf(shapeOf(ownerOf(result))) * storedBytesOf(result);
        buffers.insert({ownerOf(result),
                        {bytes == 0 ? cacheLine : roundUp(bytes, cacheLine), position, position}});
      }
    }
    if (!isView(op) && !isa<ConcatOp>(op))
      for (Value argument : argumentsOf(op))
        keepUntil(argument, position);
  }

  void keepUntil(Value value, int64_t position) {
    if (Buffer *buffer = bufferOf(value))
      buffer->last = std::max(buffer->last, position);
  }

  llvm::DenseMap<Value, Value> concats_;
};

/// Gives the bytes that the buffers take. They are in the order in which they are first written.
int64_t placeFixed(ArrayRef<Buffer *> buffers) {
  FirstFit arena;
  std::multimap<int64_t, std::pair<int64_t, int64_t>> live; // a start and bytes, by their last use
  for (Buffer *buffer : buffers) {
    for (; !live.empty() && live.begin()->first < buffer->first; live.erase(live.begin()))
      arena.release(live.begin()->second.first, live.begin()->second.second);
    int64_t bytes = buffer->bytes.fixed(), start = arena.allocate(bytes);
    buffer->place = {MemorySpace::Arena, start};
    live.emplace(buffer->last, std::pair(start, bytes));
  }
  return arena.size();
}

/// Deals buffers to slots, the largest first ("greedy by size" in Pisarchyk and Lee, 2020). A slot
/// holds one buffer at a time, and is as large as the largest at the size at hand. So the plan is
/// right at every size, and its offsets are a few short sums however many buffers there are.
class Slots {
public:
  explicit Slots(ArrayRef<Buffer *> buffers) {
    llvm::DenseMap<const Formula *, int64_t> estimates;
    for (Buffer *buffer : buffers)
      if (!estimates.contains(buffer->bytes.formula()))
        estimates[buffer->bytes.formula()] = atLargeSizes(buffer->bytes);
    SmallVector<Buffer *> bySize(buffers);
    llvm::sort(bySize, [&](const Buffer *a, const Buffer *b) {
      return std::pair(-estimates.at(a->bytes.formula()), a) <
             std::pair(-estimates.at(b->bytes.formula()), b);
    });
    for (Buffer *buffer : bySize)
      add(*buffer);
  }

  /// Starts the first slot at `start`, and each other where the one beneath ends. Gives the end.
  Extent place(int64_t arena, Extent start) const {
    for (const Slot &slot : slots_) {
      for (Buffer *buffer : slot.buffers) {
        buffer->place = {MemorySpace::Arena, start};
        buffer->arena = arena;
      }
      Extent bytes = slot.sizes.front();
      for (Extent size : llvm::drop_begin(slot.sizes))
        bytes = maximum(bytes, size);
      start += bytes;
    }
    return start;
  }

private:
  struct Slot {
    SmallVector<Buffer *> buffers;
    SmallVector<Extent> sizes; ///< of which any may be the largest
  };

  /// Prefers a slot that is surely large enough already.
  void add(Buffer &buffer) {
    Slot *chosen = nullptr;
    for (Slot &slot : slots_) {
      if (llvm::any_of(slot.buffers, [&](const Buffer *other) { return other->overlaps(buffer); }))
        continue;
      if (llvm::any_of(slot.sizes, [&](Extent size) { return fits(buffer.bytes, size); })) {
        slot.buffers.push_back(&buffer);
        return;
      }
      chosen = chosen ? chosen : &slot;
    }
    chosen = chosen ? chosen : &slots_.emplace_back();
    chosen->buffers.push_back(&buffer);
    chosen->sizes.push_back(buffer.bytes);
  }

  bool fits(Extent bytes, Extent room) {
    auto [known, isNew] = fits_.try_emplace({bytes.formula(), room.formula()});
    if (isNew)
      known->second = bytes == room || isSurelyAtMost(bytes, room);
    return known->second;
  }

  std::vector<Slot> slots_;
  llvm::DenseMap<std::pair<const Formula *, const Formula *>, bool> fits_;
};

/// Appends the arenas of a result that has its own. A carried value has two, of the size that the
/// loop's body gives it.
void placeInOwnArena(mlir::OpResult result, Buffer &buffer, SmallVector<Extent> &arenas) {
  buffer.place = {MemorySpace::Arena, 0};
  buffer.arena = std::ssize(arenas);
  if (!isCarried(result)) {
    arenas.push_back(buffer.bytes);
    return;
  }
  ArrayRef<Type> returned = calleesOf(result.getOwner()).front().getResultTypes();
  Type next = returned.take_back(result.getOwner()->getNumResults())[result.getResultNumber()];
  arenas.append(2, productOf(shapeOf(next)) * bytesOf(elementOf(result)));
}

void attachPlaces(Operation *op, Liveness &liveness) {
  SmallVector<Place> places;
  SmallVector<int64_t> arenas;
  for (Value result : op->getResults()) {
    places.push_back(unwrap(liveness.bufferOf(result)->place));
    arenas.push_back(liveness.bufferOf(result)->arena);
  }
  setPlaces(op, places);
  setArenaNumbers(op, arenas);
}

} // namespace

void planMemory(FuncOp function) {
  Block &body = function.front();
  Liveness liveness(body);
  Stages stages(function);

  auto outputs = body.getTerminator()->getOpOperands();
  for (mlir::OpOperand &output : outputs.drop_front(returnsCondition(function) ? 1 : 0))
    if (Buffer *buffer = liveness.bufferOf(output.get()); buffer && bytesOf(output.get()) != 0)
      buffer->place = {MemorySpace::Output, output.getOperandNumber()};

  SmallVector<Extent> arenas{0};
  SmallVector<Buffer *> fixed;
  std::map<int64_t, SmallVector<Buffer *>> openByStage;
  for (auto &[owner, buffer] : liveness.buffers) {
    if (buffer.place)
      continue;
    if (stages.hasOwnArena(owner))
      placeInOwnArena(cast<mlir::OpResult>(owner), buffer, arenas);
    else if (buffer.bytes.isFixed())
      fixed.push_back(&buffer);
    else
      openByStage[stages.of(buffer.bytes)].push_back(&buffer);
  }
  arenas.front() = placeFixed(fixed);
  for (const auto &[stage, buffers] : openByStage) {
    int64_t arena = stage == 0 ? 0 : std::ssize(arenas);
    if (stage > 0)
      arenas.push_back(0);
    arenas[arena] = Slots(buffers).place(arena, arenas[arena]);
  }

  for (Operation &op : body)
    if (needsPlaces(&op))
      attachPlaces(&op, liveness);
  setArenas(function, arenas);
}

} // namespace tenon
