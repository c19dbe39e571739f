#include "compiler/onnx/operators/ml/ForestTables.h"

#include "compiler/onnx/PostOrder.h"
#include "ir/support/Invariant.h"

namespace tenon::onnx {
namespace {

/// As many as the integer registers hold.
constexpr int64_t mostTreesAtOnce = 8;

/// The key of `number` as a float of `Bits`: its ordinal, plus half the range.
template <typename Float, typename Bits>
uint64_t keyAs(double number) {
  constexpr Bits sign = ~(~Bits{0} >> 1);
  auto bits = std::bit_cast<Bits>(static_cast<Float>(number));
  return bits & sign ? sign - (bits & ~sign) : sign + bits;
}

/// The outcome of a split as a function of the key. It is `lowest` for the smallest keys, and flips
/// just above each of `bounds`.
struct StepFunction {
  bool lowest = false;
  SmallVector<uint64_t, 2> bounds;

  bool highest() const { return lowest != (bounds.size() % 2 == 1); }
};

/// The nodes that `forest`'s roots lead to, each after its children.
std::vector<size_t> childrenFirst(const Forest &forest) {
  return postOrder(forest.nodes.size(), forest.roots, [&](size_t index, AddEdge addEdge) {
    const TreeNode &node = forest.nodes[index];
    if (node.comparison)
      require(addEdge(node.ifFalse) && addEdge(node.ifTrue), "a tree has a cycle");
  });
}

class TableBuilder {
public:
  TableBuilder(const Forest &forest, Graph &graph, bool isDouble)
      : forest_(forest), graph_(graph), isDouble_(isDouble), subtrees_(forest.nodes.size()) {}

  ForestTables build() && {
    std::vector<size_t> order = childrenFirst(forest_);
    sortIntoBanks(order);
    addLeaf({}); // the root of the empty trees that fill up a group
    for (size_t node : order)
      if (!forest_.nodes[node].comparison)
        subtrees_[node] = addLeaf(forest_.nodes[node].votes);
    tables_.firstSplit = std::ssize(tables_.records);
    for (size_t node : order)
      if (forest_.nodes[node].comparison)
        subtrees_[node] = addSplit(forest_.nodes[node]);
    groupTrees();
    return std::move(tables_);
  }

private:
  struct Subtree {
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
    (isMixed ? tables_.width : tables_.banks) = forest_.targets;
    trees_.resize(tables_.banks);
    for (size_t root : forest_.roots)
      trees_[isMixed ? 0 : std::max<int64_t>(targets[root], 0)].push_back(root);
  }

  Subtree addRecord(uint64_t column, uint64_t threshold, Subtree low, Subtree high) {
    Subtree subtree{tables_.records.size(), 1 + std::max(low.depth, high.depth)};
    tables_.records.insert(tables_.records.end(), {column, threshold, low.address, high.address});
    return subtree;
  }

  /// Leaves with equal votes share a record, as most of a random forest's do.
  Subtree addLeaf(ArrayRef<Vote> given) {
    Combiner combiner = forest_.combiner;
    double identity = combiner == Combiner::Sum   ? 0
                      : combiner == Combiner::Min ? HUGE_VAL
                                                  : -HUGE_VAL;
    std::vector<double> row(tables_.width, identity);
    for (auto [target, weight] : given) {
      double &all = row[tables_.width == 1 ? 0 : target];
      all = combiner == Combiner::Sum   ? all + weight
            : combiner == Combiner::Min ? std::min(all, weight)
                                        : std::max(all, weight);
    }
    StringRef bytes(reinterpret_cast<const char *>(row.data()), row.size() * sizeof(double));
    auto [leaf, isNew] = leaves_.try_emplace(bytes, Subtree{tables_.records.size()});
    if (isNew) {
      graph_.spendBytes(std::ssize(bytes));
      addRecord(0, 0, leaf->second, leaf->second);
      llvm::append_range(tables_.votes, row);
    }
    return leaf->second;
  }

  StepFunction stepFunctionOf(const TreeNode &node) const {
    using enum Comparison;
    Comparison comparison = unwrap(node.comparison);
    std::set<uint64_t> keys;
    for (double value : node.values)
      if (!std::isnan(value))
        keys.insert(keyOf(value));
    StepFunction steps{comparison == NotEqual ||
                       (!keys.empty() && (comparison == AtMost || comparison == Below))};
    for (uint64_t key : keys) {
      if (comparison != AtMost && comparison != Above)
        steps.bounds.push_back(key - 1);
      if (comparison != Below && comparison != AtLeast)
        steps.bounds.push_back(key);
    }
    return steps;
  }

  Subtree addSplit(const TreeNode &node) {
    StepFunction steps = stepFunctionOf(node);
    bool ofNan = node.nanIsTrue || node.comparison == Comparison::NotEqual;
    if (ofNan != steps.lowest && ofNan != steps.highest())
      steps.bounds.push_back(keyOf(HUGE_VAL));
    auto column = tables_.columns.try_emplace({node.feature, ofNan == steps.highest()},
                                              tables_.columns.size());
    return addSearch(node, column.first->second, steps.lowest, steps.bounds);
  }

  /// A balanced search among `bounds`, below all of which the outcome is `lowest`.
  Subtree addSearch(const TreeNode &node, uint64_t column, bool lowest, ArrayRef<uint64_t> bounds) {
    if (bounds.empty())
      return subtrees_[lowest ? node.ifTrue : node.ifFalse];
    size_t middle = bounds.size() / 2;
    Subtree low = addSearch(node, column, lowest, bounds.take_front(middle));
    Subtree high =
        addSearch(node, column, lowest != (middle % 2 == 0), bounds.drop_front(middle + 1));
    return addRecord(column, bounds[middle], low, high);
  }

  void groupTrees() {
    int64_t most = 1;
    for (const std::vector<size_t> &bank : trees_)
      most = std::max(most, std::ssize(bank));
    tables_.groups = ceilDiv(most, mostTreesAtOnce);
    tables_.treesAtOnce = ceilDiv(most, tables_.groups);
    graph_.spendBytes(tables_.banks * tables_.groups * tables_.treesAtOnce *
                      int64_t{sizeof(int64_t)});
    for (const std::vector<size_t> &bank : trees_) {
      for (size_t root : bank) {
        tables_.roots.push_back(static_cast<int64_t>(subtrees_[root].address));
        tables_.depth = std::max(tables_.depth, subtrees_[root].depth);
      }
      tables_.roots.append(tables_.groups * tables_.treesAtOnce - bank.size(), 0);
    }
  }

  const Forest &forest_;
  Graph &graph_;
  ForestTables tables_;
  bool isDouble_;
  std::vector<Subtree> subtrees_;
  std::vector<std::vector<size_t>> trees_; ///< by bank
  llvm::StringMap<Subtree> leaves_;
};

} // namespace

ForestTables ForestTables::of(const Forest &forest, Graph &graph, bool isDouble) {
  return TableBuilder(forest, graph, isDouble).build();
}

} // namespace tenon::onnx
