// Few boxes stay, so the scores are never sorted. A tournament gives them one at a time, best
// first. Its players are groups of boxes that lie a stride apart, so that the best of every group
// is found in vectors.
//
//   for each batch and class:
//     for each group, in vectors:  its best box
//     until no box is good enough, or enough stay:
//       take the winner, and replay its matches with the next best of its group
//       for each block of the boxes that stay, in vectors:  does one overlap it?
#include "compiler/onnx/routines/Suppression.h"

#include "compiler/onnx/sizes/Values.h"
#include "compiler/onnx/tensors/Bodies.h"
#include "compiler/onnx/tensors/Kernels.h"
#include "compiler/onnx/tensors/Known.h"
#include "compiler/onnx/tensors/Views.h"

namespace arith = mlir::arith;

namespace tenon::onnx {
namespace {

constexpr int64_t groupSize = 16;

/// A block of the boxes that stay is `vectorsPerBlock` vectors of `lanes`.
constexpr int64_t lanes = 16, vectorsPerBlock = 4, blockSize = lanes * vectorsPerBlock;

/// The program's tables, and from `Counts` on its results, which start with [batch, classes].
enum Table : size_t { Boxes, Scores, Most, Overlap, Floor, Counts, Kept, Matches, Bounds, Flags };

enum Field : int64_t { Top, Left, Bottom, Right, Area, Fields };
using Box = SmallVector<Expr, Fields>;

// One instruction each, unlike `minimum` and `maximum`, which pass on a NaN.
Expr least(Expr a, Expr b) { return select(a < b, a, b); }
Expr greatest(Expr a, Expr b) { return select(a > b, a, b); }

/// How many groups the boxes form, rounded up to whole vectors.
Extent groupsOf(Extent boxes) { return ceilDiv(boxes, groupSize * lanes) * lanes; }

/// One class of one batch.
class Suppressor {
public:
  Suppressor(const Body &body, const Detections &given)
      : body_(body), given_(given), boxes_(given.scores.extent(2)), groups_(groupsOf(boxes_)) {}

  void emit() const {
    Expr threshold = scalar(Overlap), zero = body_.integer(0);
    CheckOp::create(body_.builder, body_.location, (threshold >= 0) & (threshold <= 1),
                    "iou_threshold must be from 0 to 1");
    // An entry above this has a score above the threshold.
    Expr floor = entryOf(given_.scoreThreshold ? ordinalOf(scalar(Floor) + 0.0) : none(), zero);
    Expr most = scalar(Most);
    playAll();
    auto goesOn = [&](Expr kept) { return (kept < most) & (winner() > floor); };
    Expr kept = repeatWhile(zero, goesOn, [&](Expr count) {
      Expr number = takeWinner();
      Box box = boxAt(number);
      Expr stays = equal(overlaps(box, count, threshold), 0);
      onlyIf(stays, [&] { keep(box, number, count); });
      return count + oneIf(stays);
    });
    write(kept, Counts, {});
  }

private:
  SmallVector<Expr> own(ArrayRef<Expr> place) const {
    SmallVector<Expr> all = positionIn(body_, 2);
    llvm::append_range(all, place);
    return all;
  }
  Expr read(Table it, ArrayRef<Expr> place) const {
    return body_.read(body_.tables[it], own(place));
  }
  void write(Expr value, Table it, ArrayRef<Expr> place) const {
    body_.write(value, body_.tables[it], own(place));
  }
  Expr scalar(Table it) const { return body_.read(body_.tables[it], {}); }

  /// Steps at most once for each box. Two loops make the steps that are skipped few.
  Expr repeatWhile(Expr initial, function_ref<Expr(Expr)> holds,
                   function_ref<Expr(Expr)> step) const {
    constexpr int64_t stepsPerRound = 64;
    auto upTo = [&](Extent times, Expr from, function_ref<Expr(Expr)> each) {
      return body_.loop(body_.integer(0), body_.integer(times), from, [&](Expr, ArrayRef<Expr> it) {
        return onlyIf(holds(it[0]), it, [&] { return SmallVector<Expr>{each(it[0])}; });
      })[0];
    };
    return upTo(ceilDiv(boxes_, stepsPerRound), initial,
                [&](Expr from) { return upTo(stepsPerRound, from, step); });
  }

  // The tournament. Match m has the winners of 2m and 2m + 1, and the groups come after the
  // matches. An entry is a score's ordinal and then its box's number, so that the larger one wins.

  /// The ordinal of no box.
  Expr none() const {
    return Expr::integer(body_.builder, body_.location, body_.builder.getI32Type(), INT32_MIN);
  }

  static Expr entryOf(Expr ordinal, Expr number) {
    return (ordinal.to<arith::ExtSIOp>(number.type()) << 32) | (UINT32_MAX - number);
  }

  Expr winner() const { return read(Matches, body_.integer(1)); }

  /// Adding 0 turns a denormal into the zero that comparisons take it for.
  Expr rankOf(Expr score) const { return select(isNan(score), none(), ordinalOf(score + 0.0)); }

  /// NaN past the last box.
  Expr scoreAt(Expr group, int64_t member) const {
    Expr number = group + member * groups_;
    if (isSurelyAtMost((member + 1) * groups_, boxes_))
      return read(Scores, number);
    Expr score = read(Scores, minimum(number, boxes_ - 1));
    return select(number < boxes_, score, score.like(std::nan("")));
  }

  Expr bestOf(Expr group) const {
    Expr best = scalar(Overlap).like(-HUGE_VAL), place = none();
    for (int64_t member = groupSize - 1; member >= 0; --member) {
      Expr score = scoreAt(group, member), wins = score >= best;
      place = select(wins, place.like(member), place);
      best = select(wins, score, best);
    }
    return entryOf(select(place < 0, none(), rankOf(best)),
                   group + maximum(place, 0).to<arith::ExtUIOp>(group.type()) * groups_);
  }

  void playAll() const {
    Expr nobody = entryOf(none(), body_.integer(0));
    for (int64_t match : {0, 1})
      write(nobody, Matches, body_.integer(match));
    forEach(body_, groups_, [&](Expr group) { write(bestOf(group), Matches, group + groups_); });
    forEach(body_, groups_ - 1, [&](Expr done) {
      Expr match = groups_ - 1 - done;
      write(maximum(read(Matches, match * 2), read(Matches, match * 2 + 1)), Matches, match);
    });
  }

  /// Takes the winner out of the tournament, and gives its box's number.
  Expr takeWinner() const {
    Expr taken = winner(), number = UINT32_MAX - (taken & UINT32_MAX);
    Expr group = number % maximum(groups_, 1), next = entryOf(none(), body_.integer(0));
    for (int64_t member = 0; member < groupSize; ++member) {
      Expr entry = entryOf(rankOf(scoreAt(group, member)), group + member * groups_);
      next = maximum(next, select(entry < taken, entry, next));
    }
    // Match 0 is lost by all, so a step beyond the final changes nothing.
    body_.loop(body_.integer(0), levels(), {group + groups_, next}, [&](Expr, ArrayRef<Expr> it) {
      write(it[1], Matches, it[0]);
      return SmallVector<Expr>{maximum(it[0] >> 1, 1), maximum(it[1], read(Matches, it[0] ^ 1))};
    });
    return number;
  }

  /// The height of the tournament: the bit width of the last group's place.
  Expr levels() const {
    Extent last = 2 * groups_ - 1;
    if (last.isFixed())
      return body_.integer(llvm::bit_width<uint64_t>(last.fixed()));
    Expr bits = body_.integer(last).to<arith::SIToFPOp>(body_.builder.getF32Type());
    Expr exponent = bits.to<arith::BitcastOp>(body_.builder.getI32Type()) >> 23;
    return (exponent - 126).to<arith::ExtSIOp>(body_.builder.getI64Type());
  }

  // The boxes that stay.

  Box boxAt(Expr number) const {
    Box box;
    for (int64_t field : {Top, Left, Bottom, Right})
      box.push_back(
          body_.read(body_.tables[Boxes], {body_.index(0), number, body_.integer(field)}));
    for (auto [low, high] : {std::pair(Top, Bottom), std::pair(Left, Right)}) {
      Expr a = box[low], b = box[high];
      box[low] = given_.isCentered ? a - b * 0.5 : least(a, b);
      box[high] = given_.isCentered ? a + b * 0.5 : greatest(a, b);
    }
    box.push_back((box[Bottom] - box[Top]) * (box[Right] - box[Left]));
    return box;
  }

  /// A box with no area overlaps none, so such boxes fill up the last block.
  void keep(const Box &box, Expr number, Expr count) const {
    onlyIf(equal(count & (blockSize - 1), 0), [&] {
      forEach(body_, int64_t{Fields}, [&](Expr field) {
        forEach(body_, blockSize,
                [&](Expr at) { write(box[Area].like(0), Bounds, {field, count + at}); });
      });
    });
    for (int64_t field = 0; field < Fields; ++field)
      write(box[field], Bounds, {body_.integer(field), count});
    write(number.to<arith::TruncIOp>(body_.builder.getI32Type()), Kept, count);
  }

  Expr overlapWith(const Box &box, Expr slot) const {
    auto other = [&](Field field) { return read(Bounds, {body_.integer(int64_t{field}), slot}); };
    auto shared = [&](Field low, Field high) {
      Expr end = least(box[high], other(high));
      return greatest(end - greatest(box[low], other(low)), end.like(0));
    };
    Expr height = shared(Top, Bottom), both = height * shared(Left, Right);
    return both / (box[Area] + other(Area) - both);
  }

  /// An i32 that is 0 unless `box` overlaps one of the first `count` by more than `threshold`.
  Expr overlaps(const Box &box, Expr count, Expr threshold) const {
    Expr no = none().like(0), blocks = (count + (blockSize - 1)) / blockSize;
    auto inBlock = [&](Expr block) {
      forEach(body_, lanes, [&](Expr lane) {
        Expr flag = no;
        for (int64_t vector = 0; vector < vectorsPerBlock; ++vector) {
          Expr slot = lane + (block * blockSize + vector * lanes);
          flag = select(overlapWith(box, slot) > threshold, no.like(1), flag);
        }
        write(flag, Flags, lane);
      });
      Expr any = no;
      for (int64_t lane = 0; lane < lanes; ++lane)
        any = any | read(Flags, body_.integer(lane));
      return SmallVector<Expr>{any};
    };
    return body_.loop(body_.integer(0), blocks, no, [&](Expr block, ArrayRef<Expr> found) {
      return onlyIf(equal(found[0], 0), found, [&] { return inBlock(block); });
    })[0];
  }

  const Body &body_;
  const Detections &given_;
  Extent boxes_, groups_;
};

/// For the vector `counts`: the sum of all, and the sum of those before each.
SmallVector<Tensor, 2> totalAndStarts(const Tensor &counts) {
  ResultType total{DType::Int64, {1}}, starts{DType::Int64, Shape(counts.shape())};
  return program(Extent(1), counts, {total, starts}, [&](const Body &body) {
    Expr zero = body.integer(0);
    auto step = [&](Expr at, ArrayRef<Expr> before) {
      body.write(before[0], body.tables[2], at);
      return SmallVector<Expr>{before[0] + body.read(body.tables[0], at)};
    };
    body.write(body.loop(zero, body.integer(counts.extent(0)), zero, step)[0], body.tables[1],
               zero);
  });
}

} // namespace

Tensor suppress(const Detections &given) {
  Graph &graph = *given.scores.graph;
  Shape grid(given.scores.shape().drop_back());
  Extent boxes = given.scores.extent(2), room = boxes;
  if (isKnown(given.mostPerClass))
    room = minimum(boxes, std::clamp<int64_t>(knownInteger(given.mostPerClass), 0, largestSize));
  Extent all = productOf(grid) * room;
  if (all == 0)
    return fill(graph, DType::Int64, {0, 3}, 0);

  auto each = [&](DType type, ArrayRef<Extent> shape) {
    return ResultType{type, joined(grid, shape)};
  };
  auto results = program(grid,
                         {given.boxes, given.scores, given.mostPerClass, given.overlapThreshold,
                          given.scoreThreshold ? given.scoreThreshold : given.overlapThreshold},
                         {each(DType::Int64, {}), each(DType::Int32, room),
                          each(DType::Int64, 2 * groupsOf(boxes) + 2),
                          each(DType::Float32, {int64_t{Fields}, roundUp(room, blockSize)}),
                          each(DType::Int32, Extent(lanes))},
                         [&](const Body &body) { Suppressor(body, given).emit(); });

  SmallVector<Tensor, 2> sums = totalAndStarts(flatten(results[0]));
  Extent count = sizeFrom(sums[0], "the count of selected boxes",
                          {.max = std::min(all.highest(), largestSize)});
  Tensor tables[] = {results[0], reshape(sums[1], grid), results[1]};
  return program(grid, tables, ResultType{DType::Int64, {count, 3}}, [](const Body &body) {
    Expr batch = body.index(0), kind = body.index(1);
    Expr start = body.read(body.tables[1], {batch, kind});
    forEach(body, body.read(body.tables[0], {batch, kind}), [&](Expr rank) {
      Expr number = body.read(body.tables[2], {batch, kind, rank}).to<arith::ExtUIOp>(rank.type());
      for (auto [column, value] : llvm::enumerate(std::array{batch, kind, number}))
        body.write(value, body.tables[3], {start + rank, rank.like(column)});
    });
  })[0];
}

} // namespace tenon::onnx
