#include "schedules/emit/KLoop.h"

#include "schedules/emit/BlockedSum.h"
#include "schedules/emit/DotProduct.h"
#include "schedules/emit/RegisterBudget.h"
#include "schedules/model/Bytes.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

#include <numeric>

namespace tenon {
namespace {

/// The values of K that one step takes.
int64_t depthOf(const KLoopOptions &options) {
  return options.dot ? formatOf(options.dot->dot).stepDepth() : 1;
}

/// The unroll factor for a loop of `steps` along the K of `a`, given the one that is wanted.
int64_t unrollFor(const Target &target, const Layout &a, Extent length,
                  const KLoopOptions &wanted) {
  int64_t steps = length.highest();
  if (target.machine.hoistsLoads)
    return std::min(wanted.partials, steps);
  if (length.isOpen())
    return std::min(wanted.unroll, steps);
  int64_t unroll = steps < 2 * wanted.unroll ? steps : wanted.unroll;

  // Where rows overlap, as a convolution's windows do, one round must not reach the same element
  // twice: LLVM would keep it in a register, and spill an accumulator for it.
  if (steps == 1 || a.dimensions[0].empty() || a.dimensions[1].back().stride != 1)
    return unroll;
  int64_t rowDistance = a.dimensions[0].back().stride.highest();
  rowDistance /= std::gcd(rowDistance, depthOf(wanted));
  if (rowDistance <= 0 || rowDistance >= steps)
    return unroll;
  // The loop must also stay a loop. A short one over RGB pixels takes a pixel in each round.
  constexpr int64_t rgb = 3, shortLoop = 16;
  int64_t keepsLoop = steps % rgb == 0 && steps < shortLoop ? rgb : steps / 2;
  return std::min({unroll, rowDistance, keepsLoop});
}

/// Where there are registers to spare, LLVM would load the next steps' operands early, and spill
/// accumulators to hold those. A fence for the compiler alone stops that, and is no instruction.
/// On x86 it only makes matters worse for a flat tile.
void keepLoadsInStep(const Emitter &emitter, const MicroKernel &micro) {
  bool helps = emitter.target.arch == "aarch64" || micro.rows >= micro.vectors;
  if (helps && spareRegisters(emitter.target) > 0)
    mlir::LLVM::FenceOp::create(emitter.builder, emitter.location,
                                mlir::LLVM::AtomicOrdering::acquire, "singlethread");
}

/// Where `count` adjacent values are loaded in fours, and then in a pair: the lane that the one at
/// `position` has, and the lanes of its load. That is 1 for any that is left over.
std::pair<int64_t, int64_t> laneOf(int64_t position, int64_t count) {
  for (int64_t lanes : {4, 2})
    if (position < count / lanes * lanes)
      return {position % lanes, lanes};
  return {0, 1};
}

/// K has a loop for each of its digits in the layout of A, so that addresses step evenly. Level 0
/// is the outermost, and the innermost level counts rounds.
class KLoop {
public:
  KLoop(const Emitter &emitter, const Buffer &a, const Chunk &rows, const Buffer &b,
        int64_t columns, const KLoopOptions &options)
      : emitter_(emitter), a_(a.from(0, rows.start)), b_(b), columns_(columns), options_(options) {
    for (int64_t row = 0; row < rows.size; ++row)
      rowsOfA_.push_back(a.fixed(0, rows.start + row));
    for (Factor digit : a.layout().dimensions[1])
      digits_.push_back(digit.extent);
    if (digits_.empty())
      digits_.push_back(1);
    if (options.dot) {
      Extent runs = digits_.pop_back_val();
      if (runs != options.run)
        digits_.push_back(runs / options.run);
      digits_.push_back(ceilDiv(options.run, depthOf(options)));
    }
    unroll_ = unrollFor(emitter.target, a.layout(), digits_.back(), options);
    if (digits_.back().isFixed())
      streams_ = std::gcd(options.streams, std::gcd(unroll_, digits_.back().fixed()));
    micro_ = {options.dot ? *options.dot : MultiplyAdd::of(a.element(), emitter.target), rows.size,
              ceilDiv(columns, emitter.target.lanes), std::min(options.partials, unroll_)};
    if (multipliesByLane(micro_, emitter.target)) {
      bool areStepsAdjacent = streams_ == 1 && (options.dot || a.layout().runAlong(1) != 1);
      loadsSteps_ = areStepsAdjacent && holdsStepsOfA(micro_, emitter.target);
      loadsRows_ = !options.dot && a.layout().runAlong(0) == a.extent(0);
    }
  }

  RegisterTile emit() const {
    bool isInteger = !isa<mlir::FloatType>(micro_.multiplyAdd.accumulator);
    if (isInteger || productOf(digits_).highest() <= longestBlock())
      return micro_.total(addLevel(0, 0, micro_.zeros(emitter_)));
    return micro_.total(addLevelInBlocks(0, 0, micro_.zeros(emitter_)));
  }

private:
  // Below, `outer` is the number that the digits outside of `level` make.

  int64_t longestBlock() const { return options_.longestSum * micro_.partials; }
  bool isInnermost(size_t level) const { return level + 1 == digits_.size(); }
  Extent tripsAt(size_t level) const {
    return isInnermost(level) ? digits_.back() / unroll_ : digits_[level];
  }
  Extent stepsPerTrip(size_t level) const {
    return isInnermost(level) ? unroll_ : productOf(ArrayRef(digits_).drop_front(level + 1));
  }

  Values addLevel(size_t level, const Index &outer, Values accumulators) const {
    return addTail(level, outer, addTrips(level, outer, tripsAt(level), accumulators));
  }

  Values addLevelInBlocks(size_t level, const Index &outer, const Values &totals) const {
    Extent trips = tripsAt(level);
    int64_t steps = stepsPerTrip(level).highest();
    // Each trip of this level is then several blocks.
    if (!isInnermost(level) && steps > longestBlock())
      return emitter_.loop(trips, totals, [&](const Index &digit, Values carried) {
        Index inner = outer * digits_[level] + digit;
        if (stepsPerTrip(level).isFixed())
          return addLevelInBlocks(level + 1, inner, carried);
        // An open sum's first block would go on with the running sum that it is given.
        Values sums = addLevelInBlocks(level + 1, inner, micro_.zeros(emitter_));
        for (auto [total, sum] : llvm::zip_equal(carried, sums))
          total = total + sum;
        return carried;
      });
    int64_t blockTrips = std::max<int64_t>(longestBlock() / steps, 1);
    if (trips.isFixed())
      blockTrips = ceilDiv(trips, ceilDiv(trips, blockTrips)).fixed();
    Values sums = blockedSum(emitter_, trips, {trips, blockTrips}, totals,
                             [&](const Range &block, const Values &accumulators) {
                               return addTrips(level, outer, block, accumulators);
                             });
    return addTail(level, outer, std::move(sums));
  }

  Values addTrips(size_t level, const Index &outer, const Range &trips,
                  const Values &accumulators) const {
    return emitter_.loop(trips, accumulators, [&](const Index &trip, Values carried) {
      if (isInnermost(level))
        return addRound(outer, trip * (unroll_ / streams_), unroll_ / streams_, std::move(carried));
      return addLevel(level + 1, outer * digits_[level] + trip, std::move(carried));
    });
  }

  /// The steps that are left after the innermost level's whole rounds.
  Values addTail(size_t level, const Index &outer, Values accumulators) const {
    if (!isInnermost(level))
      return accumulators;
    Extent left = digits_.back() % unroll_, first = digits_.back() - left;
    if (left.isFixed())
      return addRound(outer, first / streams_, left.fixed() / streams_, std::move(accumulators));
    return emitter_.loop(
        {first, digits_.back()}, accumulators,
        [&](const Index &k, Values carried) { return addRound(outer, k, 1, std::move(carried)); });
  }

  /// `count` steps of each stream, from its position `first` on.
  Values addRound(const Index &outer, const Index &first, int64_t count,
                  Values accumulators) const {
    Extent streamLength = digits_.back() / streams_;
    Values held; // for each row, a vector of its next steps
    for (int64_t turn = 0; turn < count * streams_; ++turn) {
      Index step = Index(streamLength * (turn % streams_)) + first + turn / streams_;
      Index k = outer * digits_.back() + step;
      if (turn == 0 && options_.prefetch)
        options_.prefetch(k, unroll_);
      auto [lane, lanes] = laneOf(turn, loadsSteps_ ? count : 0);
      if (lane == 0 && lanes > 1)
        held = loadSteps(outer, step, lanes);
      accumulators = micro_.step(
          emitter_, std::move(accumulators), turn,
          [&](int64_t row) {
            if (lanes > 1)
              return operandIn(held[row], lane);
            return options_.dot ? loadWords(row, outer, step) : loadElement(row, k);
          },
          [&](int64_t vector) { return loadB(k, vector); });
      keepLoadsInStep(emitter_, micro_);
    }
    return accumulators;
  }

  /// For each row, the operands of `count` steps from `step` on, one to a lane.
  Values loadSteps(const Index &outer, const Index &step, int64_t count) const {
    int64_t values = count * depthOf(options_);
    Index k = outer * (options_.dot ? options_.run : digits_.back()) + step * depthOf(options_);
    return llvm::map_to_vector<16>(rowsOfA_, [&](const Buffer &row) {
      Expr loaded = row.fixed(0, k).viewed(Layout::plain({values})).load({0}, {0, values, values});
      return options_.dot ? reinterpret(loaded, emitter_.builder.getI32Type()) : loaded;
    });
  }

  Expr operandIn(Expr steps, int64_t lane) const {
    return emitter_.splat(emitter_.lane(steps, lane), emitter_.target.lanes);
  }

  /// Neighbouring rows ask for the same vector, which LLVM then loads once.
  Expr loadElement(int64_t row, const Index &k) const {
    auto [lane, lanes] = laneOf(row, loadsRows_ ? micro_.rows : 0);
    if (lanes == 1)
      return rowsOfA_[row].load({k});
    return operandIn(a_.load({row - lane, k}, {0, lanes, lanes}), lane);
  }

  Expr loadWords(int64_t group, const Index &run, const Index &step) const {
    if (const std::optional<Buffer> &copy = options_.copyOfWords) {
      int64_t length = copy->extent(2).fixed();
      return copy->load({run * digits_.back() + step, group, 0}, {2, length, length});
    }
    if (options_.offsetOfWord) {
      Buffer values =
          rowsOfA_[group].fixed(0, run * options_.run).viewed(Layout::plain({largestSize}));
      auto wordAt = [&](int64_t word) {
        Index offset = options_.offsetOfWord(run * digits_.back() + step, word);
        return loadRows(emitter_, Dot::Maddubs, values.fixed(0, offset));
      };
      return emitter_.join({wordAt(0), wordAt(1)});
    }
    int64_t rows = micro_.multiplyAdd.rows;
    Index k = run * options_.run + step * depthOf(options_);
    auto words =
        llvm::map_to_vector<2>(ArrayRef(rowsOfA_).drop_front(group * rows).take_front(rows),
                               [&](const Buffer &row) { return row.fixed(0, k); });
    return loadRows(emitter_, micro_.multiplyAdd.dot, words);
  }

  Expr loadB(const Index &k, int64_t vector) const {
    int64_t width = micro_.multiplyAdd.lanes * depthOf(options_);
    Point point{k, vector * width};
    Lanes lanes{1, options_.dot ? width : std::min(width, columns_ - vector * width), width};
    Expr stored = b_.load(point, lanes);
    return options_.convert ? options_.convert(stored, point, lanes) : stored;
  }

  const Emitter &emitter_;
  Buffer a_;
  SmallVector<Buffer, 8> rowsOfA_;
  const Buffer &b_;
  int64_t columns_;
  const KLoopOptions &options_;
  Shape digits_;
  int64_t unroll_, streams_ = 1;
  MicroKernel micro_;
  bool loadsSteps_ = false, loadsRows_ = false; ///< of A, several at a time
};

} // namespace

RegisterTile multiplyTile(const Emitter &emitter, const Buffer &a, const Chunk &rows,
                          const Buffer &b, int64_t columns, const KLoopOptions &options) {
  return KLoop(emitter, a, rows, b, columns, options).emit();
}

void prefetchShare(const Buffer &next, const Index &tile, int64_t tiles, const Index &k,
                   int64_t steps) {
  int64_t pace = ceilDiv(next.extent(1), tiles).fixed();
  int64_t line = cacheLineBytes / bytesOf(next.element());
  for (int64_t fetched = 0; fetched < steps * pace; fetched += line)
    next.prefetch(Point(2), (tile * next.extent(0) + k) * pace + fetched);
}

void prefetchShare(const Emitter &emitter, const Buffer &next, const Index &tile, Extent tiles,
                   const Index &k, int64_t steps) {
  if (tiles.isFixed())
    return prefetchShare(next, tile, tiles.fixed(), k, steps);
  Extent pace = ceilDiv(next.extent(1), tiles);
  int64_t line = cacheLineBytes / bytesOf(next.element());
  emitter.loop(ceilDiv(steps * pace, line), [&](const Index &number) {
    next.prefetch(Point(2), (tile * next.extent(0) + k) * pace + number * line);
  });
}

} // namespace tenon
