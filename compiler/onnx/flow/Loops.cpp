#include "compiler/onnx/flow/Loops.h"

#include "compiler/onnx/flow/Draft.h"
#include "compiler/onnx/flow/Sequence.h"
#include "compiler/onnx/sizes/Requirements.h"
#include "compiler/onnx/sizes/Symbols.h"
#include "compiler/onnx/sizes/Values.h"
#include "compiler/onnx/tensors/Kernels.h"
#include "compiler/onnx/tensors/Known.h"
#include "compiler/onnx/tensors/Views.h"
#include "ir/ControlFlow.h"

#include "llvm/ADT/SmallBitVector.h"

namespace tenon::onnx {
namespace {

/// Unrolled trips fuse with one another and fold, and their carried values need no copies.
constexpr int64_t fewTrips = 8;

/// Loops inside one another multiply the copies.
constexpr int64_t deepestUnrolled = 2;

/// What schedules are chosen for, where only the run tells how often a loop goes round.
constexpr int64_t typicalTrips = 32;

bool isAlwaysTrue(const Tensor &condition) {
  return !condition || (isKnown(condition) && knownInteger(condition));
}

Trip buildTrip(Graph &graph, const Loop &loop, Extent counter, ArrayRef<Tensor> carried) {
  llvm::SaveAndRestore counters(graph.counters, joined(graph.counters, counter));
  graph.spend(1);
  Trip trip = loop.body(counter, carried);
  for (const Tensor &scanned : trip.scanned)
    require(bool(scanned.value), "a scan output must be a tensor");
  return trip;
}

/// Null unless the trips turn out to be known, and from 1 to `most`.
std::optional<std::vector<Tensor>> unrolled(Graph &graph, const Loop &loop, int64_t most) {
  if (loop.trips && (loop.trips->isOpen() || (*loop.trips > most && !loop.condition)))
    return std::nullopt;
  Draft draft(graph);
  Trip last{.carried = loop.initial, .again = loop.condition};
  std::vector<std::vector<Tensor>> stacks;
  int64_t done = 0;
  for (; done < loop.trips.value_or(largestSize); ++done) {
    if (last.again && isKnown(last.again) && !knownInteger(last.again))
      break;
    if (done == most || !isAlwaysTrue(last.again))
      return std::nullopt;
    last = buildTrip(graph, loop, done, last.carried);
    stacks.resize(last.scanned.size());
    for (auto [steps, scanned] : llvm::zip(stacks, last.scanned))
      steps.push_back(scanned);
  }
  if (done == 0)
    return std::nullopt;
  for (const std::vector<Tensor> &steps : stacks)
    last.carried.push_back(stack(steps, 0));
  draft.keep();
  return last.carried;
}

/// Builds a `tenon.loop`.
class RolledLoop {
public:
  RolledLoop(Graph &graph, const Loop &loop) : graph_(graph), loop_(loop) {
    for (const Tensor &initial : loop.initial) {
      require(bool(initial), "a carried value is missing");
      varies_.emplace_back(initial.value ? initial.rank() : 0);
    }
  }

  std::vector<Tensor> build() {
    while (!draftBody())
      continue;
    SmallVector<Tensor> outputs = loop_.trips == 0 ? withNoTrip() : createOp();
    std::vector<Tensor> results;
    for (auto [index, initial] : llvm::enumerate(loop_.initial))
      results.push_back(initial.items ? extended(*initial.items, appended_[index], outputs)
                                      : outputs[placeOf_[index]]);
    llvm::append_range(results, ArrayRef(outputs).slice(initial_.size(), ownScans_));
    return results;
  }

  /// Whether that is why `build` was refused.
  bool changesRank() const { return changesRank_; }

private:
  /// What each trip appends to a sequence. It is carried if its shape changes, and else scanned.
  struct Appended {
    Items::Form form = Items::Stacked;
    size_t first = 0; ///< among the carried values, or the scan outputs
    int64_t perTrip = 0;
    int64_t axis = 0;
    size_t places = 0; ///< if it is carried: the scan output with each item's start and size
  };

  Extent newLength(Extent like) const {
    return newSymbol(graph_, "length", {.typical = std::max(like.typical(), typicalTrips)});
  }

  /// False if it found another extent that changes from trip to trip, and must be tried again.
  bool draftBody() {
    Draft draft(graph_);
    // A range of one number would leave no symbol.
    int64_t most = std::clamp<int64_t>(loop_.trips.value_or(largestSize).highest(), 2, largestSize);
    counter_ = newSymbol(graph_, "trip", {.max = most - 1, .typical = typicalCount() / 2});
    std::vector<Tensor> carried;
    for (auto [initial, varies] : llvm::zip(loop_.initial, varies_))
      carried.push_back(initial.items ? Sequence{{{.form = Items::Earlier}}}.in(graph_)
                                      : draft.parameter(initial.type, shapeFor(initial, varies)));
    Trip trip = buildTrip(graph_, loop_, counter_, carried);
    if (findChanges(carried, trip.carried))
      return false;

    initial_.clear();
    next_.clear();
    scanned_ = trip.scanned;
    ownScans_ = scanned_.size();
    for (auto [index, initial, next] : llvm::enumerate(loop_.initial, trip.carried))
      if (!initial.items)
        placeOf_[index] = carry(initial, next);
    for (auto [index, initial, next] : llvm::enumerate(loop_.initial, trip.carried))
      if (initial.items)
        appended_[index] = append(draft, *next.items);

    isCounted_ = loop_.trips && isAlwaysTrue(loop_.condition) && isAlwaysTrue(trip.again);
    // Only a scan output tells how many trips there were, which is a sequence's length.
    if (!isCounted_ && scanned_.empty() && !appended_.empty())
      scanned_.push_back(scalarOf(graph_, counter_));
    std::vector<Tensor> results;
    if (!isCounted_)
      results.push_back(orTrue(trip.again));
    llvm::append_range(results, llvm::concat<Tensor>(next_, scanned_));
    callee_ = draft.finish(results);
    return true;
  }

  int64_t typicalCount() const {
    return loop_.condition && loop_.trips.value_or(largestSize).typical() > limits::steps
               ? typicalTrips
               : loop_.trips.value_or(typicalTrips).typical();
  }

  Tensor orTrue(const Tensor &condition) const {
    return condition ? condition : fill(graph_, DType::Bool, {}, 1);
  }

  Shape shapeFor(const Tensor &initial, const llvm::SmallBitVector &varies) const {
    Shape shape(initial.shape());
    for (unsigned axis : varies.set_bits())
      shape[axis] = newLength(shape[axis]);
    return shape;
  }

  bool findChanges(ArrayRef<Tensor> before, ArrayRef<Tensor> after) {
    bool found = false;
    for (auto [old, next, varies] : llvm::zip_equal(before, after, varies_)) {
      require(next && bool(old.items) == bool(next.items),
              "a carried value changes between a tensor and a sequence");
      if (old.items)
        continue;
      checkSameType(old, next);
      changesRank_ = old.rank() != next.rank();
      require(!changesRank_, "a carried value changes its rank, from shape {0} to {1}",
              toString(old.shape()), toString(next.shape()));
      for (int64_t axis = 0; axis < old.rank(); ++axis) {
        if (!varies[axis] && old.extent(axis) != next.extent(axis)) {
          varies.set(axis);
          found = true;
        }
      }
    }
    return found;
  }

  size_t carry(const Tensor &initial, const Tensor &next) {
    initial_.push_back(initial);
    next_.push_back(next);
    return next_.size() - 1;
  }

  /// Whether `extent` may differ from trip to trip. The counter is the body's first symbol.
  bool changes(Extent extent) const {
    return Callee{.firstSymbol = counter_.symbol()->number}.owns(extent);
  }

  Appended append(Draft &draft, const Sequence &next) {
    require(!next.parts.empty() && next.parts[0].form == Items::Earlier,
            "it can only append to a sequence, unless its trip count is fixed and at most {0}",
            limits::steps);
    std::vector<Tensor> items = Sequence{{next.parts.begin() + 1, next.parts.end()}}.listed();
    if (items.empty())
      return {};
    ArrayRef<Extent> shape = items[0].shape();
    const Extent *changing = llvm::find_if(shape, [&](Extent it) { return changes(it); });
    if (changing == shape.end() ||
        llvm::any_of(ArrayRef(changing + 1, shape.end()), [&](Extent it) { return changes(it); })) {
      scanned_.push_back(stack(items, 0));
      return {Items::Stacked, scanned_.size() - 1, std::ssize(items)};
    }
    int64_t axis = changing - shape.begin(), count = std::ssize(items);
    Shape none = withExtent(items[0], axis, 0);
    items.insert(items.begin(),
                 draft.parameter(items[0].type, withExtent(items[0], axis, newLength(*changing))));
    Shape places;
    Extent start = items[0].extent(axis);
    for (const Tensor &item : llvm::drop_begin(items)) {
      places.append({start, item.extent(axis)});
      start += item.extent(axis);
    }
    scanned_.push_back(constant(graph_, places));
    return {Items::Joined, carry(fill(graph_, items[0].type, none, 0), concat(items, axis)), count,
            axis, scanned_.size() - 1};
  }

  Tensor extended(Sequence sequence, const Appended &added, ArrayRef<Tensor> outputs) const {
    Extent count = made_ * added.perTrip;
    if (added.form == Items::Joined) {
      Tensor places = reshape(outputs[initial_.size() + added.places], {count, 2});
      sequence.parts.push_back({outputs[added.first], added.form, count, added.axis,
                                pick(places, 1, 0), pick(places, 1, 1)});
    } else if (added.perTrip > 0) {
      sequence.parts.push_back(
          {merge(outputs[initial_.size() + added.first], 0, 2), added.form, count});
    }
    return sequence.in(graph_);
  }

  SmallVector<Tensor> withNoTrip() {
    made_ = 0;
    SmallVector<Tensor> outputs(initial_.begin(), initial_.end());
    for (const Tensor &scanned : scanned_) {
      Shape shape{0};
      for (Extent extent : scanned.shape())
        shape.push_back(callee_.owns(extent) ? 0 : extent);
      outputs.push_back(fill(graph_, scanned.type, shape, 0));
    }
    return outputs;
  }

  /// `shape` as it is known after the loop.
  Shape outside(ArrayRef<Extent> shape) const {
    return Shape(llvm::map_range(shape, [&](Extent it) {
      return callee_.owns(it) ? newSymbol(graph_, "length", {.typical = it.typical()}) : it;
    }));
  }

  SmallVector<Tensor> createOp() {
    int64_t most = std::max<int64_t>(loop_.trips.value_or(largestSize).highest(), 1);
    made_ = isCounted_ ? *loop_.trips
                       : newSymbol(graph_, "trips", {.max = most, .typical = typicalCount()});
    SmallVector<Type> types;
    SmallVector<Value> initial;
    for (auto [given, parameter] : llvm::zip_equal(initial_, callee_.parameters)) {
      types.push_back(withShape(parameter, outside(shapeOf(parameter))));
      initial.push_back(given.value);
    }
    for (const Tensor &scanned : scanned_)
      types.push_back(withShape(scanned.value, joined(made_, outside(scanned.shape()))));

    SmallVector<Value> inputs = inputsOf(graph_, callee_);
    mlir::MLIRContext *context = graph_.builder.getContext();
    Value condition = isCounted_ ? Value() : orTrue(loop_.condition).value;
    auto op = LoopOp::create(graph_.builder, graph_.location, types, condition,
                             loop_.trips ? ExtentAttr::get(context, *loop_.trips) : nullptr,
                             ExtentAttr::get(context, counter_), initial, inputs,
                             outline(graph_, callee_, inputs, "body"));
    SmallVector<Tensor> outputs;
    for (auto [like, value] :
         llvm::zip_equal(llvm::concat<Tensor>(initial_, scanned_), op.getOutputs()))
      outputs.push_back(like.with(value));
    return outputs;
  }

  Graph &graph_;
  const Loop &loop_;
  std::vector<llvm::SmallBitVector> varies_; ///< of each carried value: the axes that change
  bool changesRank_ = false;

  // Of the last draft.
  Extent counter_;
  bool isCounted_ = false;
  std::vector<Tensor> initial_, next_, scanned_; ///< as the op has them: only tensors
  size_t ownScans_ = 0;                          ///< those that are no sequence's
  std::map<size_t, size_t> placeOf_;             ///< in `initial_`, by place in the loop's
  std::map<size_t, Appended> appended_;          ///< likewise
  Callee callee_;

  Extent made_; ///< the number of trips
};

/// A sum may start as a scalar 0, and a concatenation as an empty vector: the first trip then gives
/// a carried value its rank. Builds that trip apart. Null if the others are no `tenon.loop` either.
std::optional<std::vector<Tensor>> peeled(Graph &graph, const Loop &loop) {
  Draft draft(graph);
  const char *message = "it makes no trip, though the first gives a carried value its rank";
  if (loop.trips)
    require(graph, isAtLeast(*loop.trips, 1), message);
  if (!isAlwaysTrue(loop.condition))
    require(graph, isEqual(sizeFrom(loop.condition, "the condition", {.max = 1}), 1), message);
  // The first trip counts as -1 for random numbers, so that it draws its own.
  auto later = [&](Extent counter, ArrayRef<Tensor> carried) {
    return loop.body(counter + 1, carried);
  };
  Trip first = buildTrip(graph, {.body = later}, -1, loop.initial);
  Loop rest{loop.trips, first.again, first.carried, later};
  if (rest.trips)
    rest.trips = maximum(*rest.trips - 1, 0);
  std::vector<Tensor> results;
  try {
    results = RolledLoop(graph, rest).build();
  } catch (const Refusal &) {
    return std::nullopt;
  }
  for (auto [all, own] : llvm::zip(llvm::drop_begin(results, loop.initial.size()), first.scanned))
    all = concat({unsqueeze(own, 0), all}, 0);
  draft.keep();
  return results;
}

} // namespace

std::vector<Tensor> build(Graph &graph, const Loop &loop) {
  bool isShallow = llvm::count_if(graph.counters, std::mem_fn(&Extent::isFixed)) < deepestUnrolled;
  bool isShort = isShallow && loop.trips && isSurelyAtMost(*loop.trips, fewTrips);
  if (isShort || graph.symbols.unrollsLoops)
    if (auto results = unrolled(graph, loop, isShort ? fewTrips : limits::steps))
      return *results;
  graph.symbols.hasRolledLoop = true;
  RolledLoop rolled(graph, loop);
  try {
    return rolled.build();
  } catch (const Refusal &refusal) {
    if (refusal.isFinal)
      throw;
    if (auto results = rolled.changesRank() ? peeled(graph, loop) : std::nullopt)
      return *results;
    if (auto results = unrolled(graph, loop, limits::steps))
      return *results;
    throw;
  }
}

Tensor asCondition(const Tensor &x) {
  require(bool(x.value), "a condition must be a tensor");
  return castTo(reshape(x, {}), DType::Bool);
}

} // namespace tenon::onnx
