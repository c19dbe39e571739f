// Which way a split goes cannot be predicted, so the kernel never branches on one. Every kind of
// split becomes "is this key above that threshold?" on unsigned integers, whose answer is added to
// an address. Each step then waits for three loads in turn, so several trees are walked at once.
//
//   for each block of rows:  for each group of trees:  for each row:
//     until all are at leaves:  a few steps down each tree
//     add the leaves' votes to the row's
#include "compiler/onnx/tensors/Forest.h"

#include "compiler/onnx/tensors/Bodies.h"
#include "compiler/onnx/tensors/Indexing.h"
#include "compiler/onnx/tensors/Kernels.h"
#include "compiler/onnx/tensors/Known.h"
#include "compiler/onnx/tensors/Views.h"
#include "ir/support/Invariant.h"

namespace arith = mlir::arith;

namespace tenon::onnx {
namespace {

/// As many as the integer registers hold.
constexpr int64_t mostTreesAtOnce = 8;

/// The rows that a group of trees serves while it is in the cache.
constexpr int64_t rowsPerBlock = 64;

/// Trees up to this deep are walked to their full depth, and others a few steps at a time.
constexpr int64_t shallow = 8, stepsPerRound = 3;

/// The words of a node's record. An address is the position of a record's first word. A leaf's
/// children are itself, so a walk that has ended stays where it is.
enum Field : int64_t { Column, Threshold, LowChild, HighChild, RecordWords };

/// The key of `number` as a float of `Bits`: its ordinal, plus half the range.
template <typename Float, typename Bits>
uint64_t keyAs(double number) {
  constexpr Bits sign = ~(~Bits{0} >> 1);
  auto bits = std::bit_cast<Bits>(static_cast<Float>(number));
  return bits & sign ? sign - (bits & ~sign) : sign + bits;
}

/// A split as a function of the key. Its outcome flips just above each of `bounds`.
struct Steps {
  bool lowest = false;
  SmallVector<uint64_t, 2> bounds;

  bool highest() const { return lowest != (bounds.size() % 2 == 1); }
};

/// The nodes that `forest`'s roots lead to, each after its children.
std::vector<size_t> childrenFirst(const Forest &forest) {
  enum State : char { Unseen, Open, Done };
  std::vector<State> states(forest.nodes.size(), Unseen);
  std::vector<size_t> order, pending(forest.roots.rbegin(), forest.roots.rend());
  while (!pending.empty()) {
    size_t next = pending.back();
    if (states[next] != Unseen) {
      if (std::exchange(states[next], Done) == Open)
        order.push_back(next);
      pending.pop_back();
      continue;
    }
    states[next] = Open;
    const TreeNode &node = forest.nodes[next];
    if (!node.comparison)
      continue;
    for (size_t child : {node.ifFalse, node.ifTrue}) {
      require(states[child] != Open, "a tree has a cycle");
      pending.push_back(child);
    }
  }
  return order;
}

/// The tables that the kernel reads.
class Tables {
public:
  Tables(const Forest &forest, Graph &graph, bool isDouble)
      : forest_(forest), graph_(graph), isDouble_(isDouble), placed_(forest.nodes.size()) {
    std::vector<size_t> order = childrenFirst(forest);
    sortIntoBanks(order);
    addLeaf({}); // where the trees that fill up a group start
    for (size_t node : order)
      if (!forest.nodes[node].comparison)
        placed_[node] = addLeaf(forest.nodes[node].votes);
    firstSplit = std::ssize(records);
    for (size_t node : order)
      if (forest.nodes[node].comparison)
        placed_[node] = addSplit(forest.nodes[node]);
    groupTrees();
  }

  /// Boosting gives each target trees of its own, which are then a bank with a `width` of one vote.
  /// Otherwise there is one bank, whose leaves vote for all targets.
  int64_t banks = 1, width = 1;
  int64_t treesAtOnce = 1, groups = 1, depth = 0;

  std::vector<uint64_t> records; ///< the leaves', and from `firstSplit` on the splits'
  int64_t firstSplit = 0;
  std::vector<double> votes; ///< [leaves, width]
  Integers roots;            ///< [banks, groups, treesAtOnce]

  /// For each column of keys: its feature, and whether NaN is its highest key or its lowest.
  llvm::MapVector<std::pair<int64_t, int>, uint64_t> columns;

private:
  struct Placed {
    uint64_t address = 0;
    int64_t depth = 0;
  };

  uint64_t keyOf(double number) const {
    return isDouble_ ? keyAs<double, uint64_t>(number) : keyAs<float, uint32_t>(number);
  }

  void sortIntoBanks(ArrayRef<size_t> order) {
    constexpr int64_t none = -1, several = INT64_MAX;
    auto join = [](int64_t a, int64_t b) {
      return a == none || b == none || a == b ? std::max(a, b) : several;
    };
    std::vector<int64_t> targets(forest_.nodes.size(), none);
    for (size_t index : order) {
      const TreeNode &node = forest_.nodes[index];
      if (node.comparison)
        targets[index] = join(targets[node.ifTrue], targets[node.ifFalse]);
      else
        for (const Vote &vote : node.votes)
          targets[index] = join(targets[index], vote.target);
    }
    bool isMixed = llvm::any_of(forest_.roots, [&](size_t it) { return targets[it] == several; });
    (isMixed ? width : banks) = forest_.targets;
    trees_.resize(banks);
    for (size_t root : forest_.roots)
      trees_[isMixed ? 0 : std::max<int64_t>(targets[root], 0)].push_back(root);
  }

  Placed addRecord(uint64_t column, uint64_t threshold, Placed low, Placed high) {
    Placed placed{records.size(), 1 + std::max(low.depth, high.depth)};
    records.insert(records.end(), {column, threshold, low.address, high.address});
    return placed;
  }

  /// Leaves that vote alike are one, as most of a random forest's are.
  Placed addLeaf(ArrayRef<Vote> given) {
    Combiner combiner = forest_.combiner;
    double identity = combiner == Combiner::Sum   ? 0
                      : combiner == Combiner::Min ? HUGE_VAL
                                                  : -HUGE_VAL;
    std::vector<double> row(width, identity);
    for (auto [target, weight] : given) {
      double &all = row[width == 1 ? 0 : target];
      all = combiner == Combiner::Sum   ? all + weight
            : combiner == Combiner::Min ? std::min(all, weight)
                                        : std::max(all, weight);
    }
    StringRef bytes(reinterpret_cast<const char *>(row.data()), row.size() * sizeof(double));
    auto [leaf, isNew] = leaves_.try_emplace(bytes, Placed{records.size()});
    if (isNew) {
      graph_.spendBytes(std::ssize(bytes));
      addRecord(0, 0, leaf->second, leaf->second);
      llvm::append_range(votes, row);
    }
    return leaf->second;
  }

  Steps stepsOf(const TreeNode &node) const {
    using enum Comparison;
    Comparison comparison = unwrap(node.comparison);
    std::set<uint64_t> keys;
    for (double value : node.values)
      if (!std::isnan(value))
        keys.insert(keyOf(value));
    Steps steps{comparison == NotEqual ||
                (!keys.empty() && (comparison == AtMost || comparison == Below))};
    for (uint64_t key : keys) {
      if (comparison != AtMost && comparison != Above)
        steps.bounds.push_back(key - 1);
      if (comparison != Below && comparison != AtLeast)
        steps.bounds.push_back(key);
    }
    return steps;
  }

  Placed addSplit(const TreeNode &node) {
    Steps steps = stepsOf(node);
    bool ofNan = node.nanIsTrue || node.comparison == Comparison::NotEqual;
    if (ofNan != steps.lowest && ofNan != steps.highest())
      steps.bounds.push_back(keyOf(HUGE_VAL));
    auto column = columns.try_emplace({node.feature, ofNan == steps.highest()}, columns.size());
    return addSearch(node, column.first->second, steps.lowest, steps.bounds);
  }

  /// A balanced search among `bounds`, below all of which the outcome is `lowest`.
  Placed addSearch(const TreeNode &node, uint64_t column, bool lowest, ArrayRef<uint64_t> bounds) {
    if (bounds.empty())
      return placed_[lowest ? node.ifTrue : node.ifFalse];
    size_t middle = bounds.size() / 2;
    Placed low = addSearch(node, column, lowest, bounds.take_front(middle));
    Placed high =
        addSearch(node, column, lowest != (middle % 2 == 0), bounds.drop_front(middle + 1));
    return addRecord(column, bounds[middle], low, high);
  }

  void groupTrees() {
    int64_t most = 1;
    for (const std::vector<size_t> &bank : trees_)
      most = std::max(most, std::ssize(bank));
    groups = ceilDiv(most, mostTreesAtOnce);
    treesAtOnce = ceilDiv(most, groups);
    graph_.spendBytes(banks * groups * treesAtOnce * int64_t{sizeof(int64_t)});
    for (const std::vector<size_t> &bank : trees_) {
      for (size_t root : bank) {
        roots.push_back(static_cast<int64_t>(placed_[root].address));
        depth = std::max(depth, placed_[root].depth);
      }
      roots.append(groups * treesAtOnce - bank.size(), 0);
    }
  }

  const Forest &forest_;
  Graph &graph_;
  bool isDouble_;
  std::vector<Placed> placed_;
  std::vector<std::vector<size_t>> trees_; ///< by bank
  llvm::StringMap<Placed> leaves_;
};

DType keyTypeOf(const Tensor &x) { return x.type == DType::Float64 ? DType::Int64 : DType::Int32; }

/// [rows, columns].
Tensor keysOf(const Tensor &x, const Tables &tables) {
  Graph &graph = *x.graph;
  Integers features, nanKeys;
  for (auto [feature, isNanHighest] : llvm::make_first_range(tables.columns)) {
    features.push_back(feature);
    nanKeys.push_back(isNanHighest ? -1 : 0);
  }
  DType type = keyTypeOf(x);
  if (features.empty())
    return fill(graph, type, {x.extent(0), 1}, 0);
  Tensor indices = checkBetween(constant(graph, features), 0, x.extent(1) - 1, "a split's feature");
  return mapTo(type, {gather(x, indices, 1), castTo(constant(graph, nanKeys), type)},
               [&](ArrayRef<Expr> it) {
                 return select(isNan(it[0]), it[1], ordinalOf(it[0]) ^ llvm::minIntN(bitsOf(type)));
               });
}

template <typename Word>
Tensor wordsOf(Graph &graph, DType type, ArrayRef<uint64_t> words) {
  auto shaped = tensorOf(Extent(std::ssize(words)), computedElement(graph.builder, type));
  std::vector<Word> narrowed(words.begin(), words.end());
  return {&graph, createConstant(graph.builder, graph.location, shaped, std::move(narrowed)), type};
}

/// What one point of the grid [blocks of rows, banks] does.
class Walk {
public:
  Walk(const Body &body, const Tables &tables, Combiner combiner)
      : body_(body), tables_(tables), combiner_(combiner) {}

  void emit(Extent rows) const {
    Expr first = body_.index(0) * rowsPerBlock, end = minimum(first + rowsPerBlock, rows);
    Value totals = body_.tables[Totals];
    forEach(body_, first, end, [&](Expr row) {
      forEach(body_, tables_.width, [&](Expr target) {
        body_.write(identityOf(body_.builder, body_.location, combiner_, elementOf(totals)), totals,
                    {row, body_.index(1), target});
      });
    });
    forEach(body_, tables_.groups, [&](Expr group) {
      forEach(body_, first, end, [&](Expr row) { addVotes(row, leavesOf(row, group)); });
    });
  }

private:
  enum Table : size_t { Keys, Records, Roots, Votes, Totals };

  Expr field(Expr address, Field which) const {
    return body_.read(body_.tables[Records], address + int64_t{which});
  }

  static Expr asIndex(Expr word) { return convert(word, DType::UInt32, DType::Int64); }

  Expr childOf(Expr address, Expr row) const {
    Expr key = body_.read(body_.tables[Keys], {row, asIndex(field(address, Column))});
    Expr isHigh = less(DType::UInt64, field(address, Threshold), key);
    return asIndex(field(address + oneIf(isHigh), LowChild));
  }

  SmallVector<Expr> descend(ArrayRef<Expr> from, Expr row, int64_t steps) const {
    return body_.loop(body_.integer(0), body_.integer(steps), from, [&](Expr, ArrayRef<Expr> at) {
      return llvm::map_to_vector(at, [&](Expr address) { return childOf(address, row); });
    });
  }

  SmallVector<Expr> leavesOf(Expr row, Expr group) const {
    SmallVector<Expr> roots;
    for (int64_t tree = 0; tree < tables_.treesAtOnce; ++tree)
      roots.push_back(
          body_.read(body_.tables[Roots], {body_.index(1), group, body_.integer(tree)}));
    int64_t steps = tables_.depth <= shallow ? tables_.depth : stepsPerRound;
    int64_t rounds = tables_.depth <= shallow ? 1 : ceilDiv(tables_.depth, steps);
    return body_.loop(body_.integer(0), body_.integer(rounds), roots, [&](Expr, ArrayRef<Expr> at) {
      Expr last = at[0];
      for (Expr address : at.drop_front())
        last = maximum(last, address);
      return onlyIf(last >= tables_.firstSplit, at, [&] { return descend(at, row, steps); });
    });
  }

  void addVotes(Expr row, ArrayRef<Expr> addresses) const {
    auto leaves = llvm::map_to_vector(
        addresses, [](Expr address) { return address >> llvm::ConstantLog2<RecordWords>(); });
    forEach(body_, tables_.width, [&](Expr target) {
      Expr place[] = {row, body_.index(1), target};
      Expr total = body_.read(body_.tables[Totals], place);
      for (Expr leaf : leaves)
        total = combine(combiner_, total, body_.read(body_.tables[Votes], {leaf, target}));
      body_.write(total, body_.tables[Totals], place);
    });
  }

  const Body &body_;
  const Tables &tables_;
  Combiner combiner_;
};

} // namespace

Tensor evaluate(const Forest &forest, const Tensor &x) {
  Graph &graph = *x.graph;
  bool isDouble = x.type == DType::Float64;
  Tables tables(forest, graph, isDouble);
  Extent rows = x.extent(0);
  Tensor operands[] = {
      keysOf(x, tables),
      (isDouble ? wordsOf<uint64_t> : wordsOf<uint32_t>)(graph, keyTypeOf(x), tables.records),
      reshape(constant(graph, tables.roots), {tables.banks, tables.groups, tables.treesAtOnce}),
      reshape(constant(graph, x.type, tables.votes),
              {tables.firstSplit / RecordWords, tables.width})};
  ResultType type{x.type, {rows, tables.banks, tables.width}};
  Tensor totals =
      program({ceilDiv(rows, rowsPerBlock), tables.banks}, operands, type,
              [&](const Body &body) { Walk(body, tables, forest.combiner).emit(rows); })[0];
  if (forest.combiner != Combiner::Sum)
    totals = map(totals, [&](Expr it) {
      Expr none = identityOf(it.builder(), it.location(), forest.combiner, it.type());
      return select(equal(it, none), it.like(0), it);
    });
  return merge(totals, 1, 3);
}

} // namespace tenon::onnx
