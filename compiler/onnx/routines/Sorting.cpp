// Each row is ranked by one point of a program's grid: by insertion if it is short and few of its
// elements are wanted, with a heap if it is long, and with a merge sort if many are wanted.
#include "compiler/onnx/routines/Sorting.h"

#include "compiler/onnx/sizes/Requirements.h"
#include "compiler/onnx/tensors/Bodies.h"
#include "compiler/onnx/tensors/Kernels.h"
#include "compiler/onnx/tensors/Known.h"
#include "compiler/onnx/tensors/Views.h"

namespace arith = mlir::arith;

namespace tenon::onnx {
namespace {

/// A position fits in the low half of a word, and the product of two in a whole one.
constexpr int64_t longestRow = INT32_MAX;

/// A row is sorted whole if it is less than `sortingRatio` times as long as what is wanted of it.
/// From `longRatio` times on, most of its elements fail a single comparison.
constexpr int64_t sortingRatio = 12, longRatio = 128;

/// The most entries that are kept in registers.
constexpr int64_t mostInserted = 8;

/// Signed integers that are larger for the elements of `x` that rank first.
Tensor keysOf(const Tensor &x, bool largest) {
  DType type = bitsOf(x.type) == 64 ? DType::Int64 : DType::Int32;
  return mapTo(type, inSignedOrder(x), [&](ArrayRef<Expr> it) {
    Type element = computedElement(x.graph->builder, type);
    Expr key = ordinalOf(it[0]);
    if (key.type() != element)
      key = key.to<arith::ExtSIOp>(element);
    return largest ? key : key ^ -1;
  });
}

/// A key and its position, as i64 words that compare lexicographically. They share one word if the
/// key has 32 bits. No two entries of a row are equal, so any sort of them is stable.
struct Entry {
  SmallVector<Expr, 2> words;

  static Entry of(Expr key, Expr position) {
    Expr tieBreak = UINT32_MAX - position;
    if (key.type() == position.type())
      return {{key, tieBreak}};
    return {{(key.to<arith::ExtSIOp>(position.type()) << 32) | tieBreak}};
  }

  Expr position() const { return UINT32_MAX - (words.back() & UINT32_MAX); }

  Expr outranks(const Entry &other) const {
    Expr above = words[0] > other.words[0];
    if (words.size() == 1)
      return above;
    return above | (equal(words[0], other.words[0]) & (words[1] > other.words[1]));
  }
};

Entry choose(Expr condition, const Entry &ifTrue, const Entry &ifFalse) {
  Entry chosen;
  for (auto [a, b] : llvm::zip(ifTrue.words, ifFalse.words))
    chosen.words.push_back(select(condition, a, b));
  return chosen;
}

/// What one point of the grid [outer, inner] works on. The program's first table holds the keys
/// [outer, length, inner]. Its results are the positions [outer, k, inner], and scratch memory
/// [outer, inner, slots, words].
class Row {
public:
  explicit Row(const Body &body) : body(body) {}

  Expr key(Expr position, size_t table = 0) const {
    return body.read(body.tables[table], {body.index(0), position, body.index(1)});
  }

  Entry entry(Expr position) const { return Entry::of(key(position), position); }

  Entry load(Expr slot) const {
    Entry loaded;
    for (int64_t word = 0; word < shapeOf(scratch()).back(); ++word)
      loaded.words.push_back(body.read(scratch(), address(slot, word)));
    return loaded;
  }

  void store(Expr slot, const Entry &stored) const {
    for (int64_t word = 0; word < std::ssize(stored.words); ++word)
      body.write(stored.words[word], scratch(), address(slot, word));
  }

  void setResult(Expr rank, const Entry &ranked) const {
    body.write(ranked.position(), body.tables.end()[-2], {body.index(0), rank, body.index(1)});
  }

  const Body &body;

private:
  Value scratch() const { return body.tables.back(); }

  SmallVector<Expr> address(Expr slot, int64_t word) const {
    return {body.index(0), body.index(1), slot, body.integer(word)};
  }
};

Tensor rankRows(ArrayRef<Tensor> tables, Extent k, Extent slots,
                function_ref<void(const Row &)> rank) {
  Extent outer = tables[0].extent(0), inner = tables[0].extent(2);
  ResultType positions{DType::Int64, {outer, k, inner}};
  ResultType scratch{DType::Int64, {outer, inner, slots, bitsOf(tables[0].type) / 32}};
  return program({outer, inner}, tables, {positions, scratch},
                 [&](const Body &body) { rank(Row(body)); })[0];
}

/// How many binary digits `number` has, which is below 2^32.
Expr digitsOf(const Body &body, Extent number) {
  if (number.isFixed())
    return body.integer(std::bit_width<uint64_t>(number.fixed()));
  Expr rest = body.integer(number), digits = body.integer(0);
  for (int64_t shift : {16, 8, 4, 2, 1}) {
    Expr dropped = oneIf((rest >> shift) > 0) * shift;
    rest = rest >> dropped;
    digits = digits + dropped;
  }
  return digits + rest;
}

/// An entry for an empty `slot`, below all those of a row of `length`.
Entry placeholder(const Row &row, Expr slot, Extent length) {
  const Body &body = row.body;
  Expr lowest = identityOf(body.builder, body.location, Combiner::Max, elementOf(body.tables[0]));
  return Entry::of(lowest, slot + length);
}

/// Keeps the best `k` so far in registers, in order, and passes each element down through them.
/// Nothing branches, so rows can run side by side in vectors.
Tensor selectByInsertion(const Tensor &keys, int64_t k) {
  return rankRows(keys, k, 1, [&](const Row &row) {
    const Body &body = row.body;
    SmallVector<Expr> best;
    for (int64_t slot = 0; slot < k; ++slot)
      best.append(placeholder(row, body.integer(slot), keys.extent(1)).words);
    size_t words = best.size() / k;
    auto entryAt = [&](ArrayRef<Expr> all, int64_t slot) {
      return Entry{SmallVector<Expr, 2>(all.slice(slot * words, words))};
    };
    auto insert = [&](Expr position, ArrayRef<Expr> before) {
      SmallVector<Expr> after;
      Entry sinking = row.entry(position);
      for (int64_t slot = 0; slot < k; ++slot) {
        Entry held = entryAt(before, slot);
        Expr displaces = sinking.outranks(held);
        after.append(choose(displaces, sinking, held).words);
        sinking = choose(displaces, held, sinking);
      }
      return after;
    };
    best = body.loop(body.integer(0), body.integer(keys.extent(1)), best, insert);
    for (int64_t slot = 0; slot < k; ++slot)
      row.setResult(body.integer(slot), entryAt(best, slot));
  });
}

/// The first `size` slots are a binary heap with the lowest rank at its root. Puts `entry` in place
/// of the root and sifts it down, in `levels` steps. With no steps, nothing changes.
void replaceRoot(const Row &row, const Entry &entry, Expr size, Expr levels) {
  Expr root = row.body.integer(0);
  row.body.loop(root, levels, root, [&](Expr, ArrayRef<Expr> carried) {
    Expr hole = carried[0], last = size - 1;
    Expr left = minimum(hole * 2 + 1, last), right = minimum(hole * 2 + 2, last);
    Expr child = left + oneIf(row.load(left).outranks(row.load(right)));
    Entry lower = row.load(child);
    Expr sinks = (hole * 2 + 1 < size) & entry.outranks(lower);
    row.store(hole, choose(sinks, lower, entry));
    return SmallVector<Expr>{select(sinks, child, hole)};
  });
}

/// Keeps the best `k` so far in a heap. Few elements of a long row enter it, so whole blocks are
/// skipped by their maxima, which are found in vectors.
Tensor selectWithHeap(const Tensor &keys, Extent k) {
  Extent length = keys.extent(1);
  int64_t block = length.typical() > longRatio * k.typical() ? 32 : 1;
  Extent blocks = ceilDiv(length, block);
  Tensor lowest = fill(*keys.graph, keys.type, {}, -std::ldexp(1.0, bitsOf(keys.type) - 1));
  Tensor padded = pad(keys, 1, 0, blocks * block - length, lowest);
  Tensor maxima = pick(reduce(Combiner::Max, regroup(padded, 1, 2, {blocks, block}), 2), 2, 0);
  return rankRows({padded, maxima}, k, k, [&](const Row &row) {
    const Body &body = row.body;
    Expr root = body.integer(0), levels = digitsOf(body, k);
    auto enters = [&](const Entry &entry) { return oneIf(entry.outranks(row.load(root))); };
    forEach(body, k, [&](Expr slot) { row.store(slot, placeholder(row, slot, length)); });
    forEach(body, blocks, [&](Expr number) {
      Expr first = number * block;
      forEach(body, enters(Entry::of(row.key(number, 1), first)) * block, [&](Expr offset) {
        Entry entry = row.entry(first + offset);
        replaceRoot(row, entry, body.integer(k), enters(entry) * levels);
      });
    });
    forEach(body, k, [&](Expr done) {
      Expr last = k - 1 - done;
      row.setResult(last, row.load(root));
      replaceRoot(row, row.load(last), maximum(last, 1), levels);
    });
  });
}

/// Merges the sorted slots [begin, middle) and [middle, end) into the slots from `target` on. It
/// works from both ends at once, which halves the chain of dependent loads. The two lengths differ
/// by at most 1, so neither end can run out before they meet.
void mergeRuns(const Row &row, Expr begin, Expr middle, Expr end, Expr target) {
  Expr count = end - begin, half = count >> 1;
  auto step = [&](Expr done, ArrayRef<Expr> cursors) {
    Entry leftFirst = row.load(cursors[0]), rightFirst = row.load(cursors[1]);
    Entry leftLast = row.load(cursors[2]), rightLast = row.load(cursors[3]);
    Expr leftLeads = leftFirst.outranks(rightFirst), leftTrails = rightLast.outranks(leftLast);
    row.store(target + done, choose(leftLeads, leftFirst, rightFirst));
    row.store(target + count - 1 - done, choose(leftTrails, leftLast, rightLast));
    return SmallVector<Expr>{cursors[0] + oneIf(leftLeads), cursors[1] + 1 - oneIf(leftLeads),
                             cursors[2] - oneIf(leftTrails), cursors[3] - 1 + oneIf(leftTrails)};
  };
  SmallVector<Expr> cursors =
      row.body.loop(row.body.integer(0), half, {begin, middle, middle - 1, end - 1}, step);
  forEach(row.body, count & 1, [&](Expr) {
    row.store(target + half, row.load(select(cursors[0] <= cursors[2], cursors[0], cursors[1])));
  });
}

/// A bottom-up merge sort, to and fro between the two halves of the scratch memory.
Tensor selectBySorting(const Tensor &keys, Extent k) {
  Extent length = keys.extent(1);
  return rankRows(keys, k, 2 * length, [&](const Row &row) {
    const Body &body = row.body;
    Expr passes = digitsOf(body, maximum(length - 1, 0));
    forEach(body, length, [&](Expr position) { row.store(position, row.entry(position)); });
    forEach(body, passes, [&](Expr pass) {
      Expr source = (pass & 1) * length, target = length - source, depth = passes - pass;
      auto startOf = [&](Expr run) { return (run * length) >> depth; };
      forEach(body, 1 << (depth - 1), [&](Expr pair) {
        Expr begin = startOf(2 * pair);
        mergeRuns(row, source + begin, source + startOf(2 * pair + 1),
                  source + startOf(2 * pair + 2), target + begin);
      });
    });
    forEach(body, k,
            [&](Expr rank) { row.setResult(rank, row.load(rank + (passes & 1) * length)); });
  });
}

} // namespace

Tensor topPositions(const Tensor &x, int64_t axis, Extent k, bool largest) {
  Shape shape(x.shape());
  Extent length = std::exchange(shape[x.axis(axis)], k);
  require(*x.graph, isAtMost(length, longestRow), "an axis of {0} elements passes the limit of {1}",
          length, longestRow);
  if (productOf(shape) == 0)
    return fill(*x.graph, DType::Int64, shape, 0);
  Tensor keys = around(keysOf(x, largest), axis);
  if (k == 1)
    return reshape(positionOf(Combiner::Max, keys, 1), shape);
  if (k.isFixed() && k <= mostInserted && length.typical() <= longRatio * k)
    return reshape(selectByInsertion(keys, k.fixed()), shape);
  return reshape(k.typical() * sortingRatio > length.typical() ? selectBySorting(keys, k)
                                                               : selectWithHeap(keys, k),
                 shape);
}

} // namespace tenon::onnx
