// Random forests and boosted trees: reads the operators' lists into a `Forest`.
#include "compiler/onnx/operators/Operators.h"
#include "compiler/onnx/operators/ml/Forest.h"
#include "compiler/onnx/operators/ml/Scores.h"

namespace tenon::onnx {
namespace {

/// Numbered as in TreeEnsemble.
enum class Aggregate { Average, Sum, Min, Max };

void checkLength(StringRef name, size_t length, size_t count) {
  require(length == count, "attribute '{0}' has {1} entries, but needs {2}", name, length, count);
}

/// A list with an entry for each of `count` nodes or votes. All are 0 if it is not `required`.
Integers column(const Node &node, const std::string &name, size_t count, bool required = true) {
  Integers list = node.integers(name, Integers());
  if (list.empty() && !required)
    list.resize(count);
  checkLength(name, list.size(), count);
  return list;
}

int64_t checkBelow(int64_t number, size_t end, StringRef role) {
  require(number >= 0 && static_cast<size_t>(number) < end, "{0} is {1}, but must be below {2}",
          role, number, end);
  return number;
}

std::optional<Comparison> comparisonNamed(StringRef mode) {
  const StringRef names[] = {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",
                             "BRANCH_GT",  "BRANCH_EQ", "BRANCH_NEQ"};
  if (mode == "LEAF")
    return std::nullopt;
  require(llvm::is_contained(names, mode),
          "a node's mode is '{0}', but must be LEAF or one of: {1}", mode,
          llvm::join(ArrayRef(names), ", "));
  return Comparison(llvm::find(names, mode) - names);
}

/// The older operators name each node by its tree and its number there. The lists of their votes
/// start with `prefix`.
Forest numberedForest(const Node &node, const std::string &prefix, int64_t targets) {
  SmallVector<StringRef> modes = node.texts("nodes_modes");
  size_t count = modes.size();
  Integers trees = column(node, "nodes_treeids", count), ids = column(node, "nodes_nodeids", count);
  Forest forest{.nodes = std::vector<TreeNode>(count), .targets = targets};
  std::map<std::pair<int64_t, int64_t>, size_t> positions;
  std::set<int64_t> rooted;
  for (size_t i = 0; i < count; ++i) {
    require(positions.try_emplace({trees[i], ids[i]}, i).second, "tree {0} has node {1} twice",
            trees[i], ids[i]);
    if (rooted.insert(trees[i]).second)
      forest.roots.push_back(i);
  }
  auto find = [&](int64_t tree, int64_t id) {
    auto found = positions.find({tree, id});
    require(found != positions.end(), "tree {0} has no node {1}", tree, id);
    return found->second;
  };

  Integers features = column(node, "nodes_featureids", count);
  Integers ifTrue = column(node, "nodes_truenodeids", count);
  Integers ifFalse = column(node, "nodes_falsenodeids", count);
  Integers nanIsTrue = column(node, "nodes_missing_value_tracks_true", count, false);
  SmallVector<double> values = realsOrTensor(node, "nodes_values");
  checkLength("nodes_values", values.size(), count);
  for (size_t i = 0; i < count; ++i)
    if (std::optional<Comparison> comparison = comparisonNamed(modes[i]))
      forest.nodes[i] = {comparison,
                         features[i],
                         {values[i]},
                         nanIsTrue[i] != 0,
                         find(trees[i], ifTrue[i]),
                         find(trees[i], ifFalse[i])};

  SmallVector<double> weights = realsOrTensor(node, prefix + "_weights");
  for (auto [tree, id, target, weight] :
       llvm::zip(column(node, prefix + "_treeids", weights.size()),
                 column(node, prefix + "_nodeids", weights.size()),
                 column(node, prefix + "_ids", weights.size()), weights))
    forest.nodes[find(tree, id)].votes.push_back(
        {checkBelow(target, targets, "a leaf's target"), weight});
  return forest;
}

/// Takes the first set off `members`, in which a NaN ends each.
ArrayRef<double> nextSet(ArrayRef<double> &members) {
  ArrayRef<double> set = members.take_until([](double it) { return std::isnan(it); });
  require(set.size() < members.size(), "attribute 'membership_values' has too few sets");
  members = members.drop_front(set.size() + 1);
  return set;
}

/// TreeEnsemble lists its splits and its leaves apart.
Forest listedForest(const Node &node) {
  Integers modes = knownIntegers(node.tensor("nodes_modes"));
  SmallVector<double> values = knownReals(node.tensor("nodes_splits")), allMembers;
  SmallVector<double> weights = knownReals(node.tensor("leaf_weights"));
  if (node.has("membership_values"))
    allMembers = knownReals(node.tensor("membership_values"));
  size_t splits = modes.size();
  checkLength("nodes_splits", values.size(), splits);
  auto children = [&](const std::string &side) {
    std::vector<size_t> positions;
    for (auto [id, isLeaf] : llvm::zip(column(node, "nodes_" + side + "nodeids", splits),
                                       column(node, "nodes_" + side + "leafs", splits)))
      positions.push_back(isLeaf ? splits + checkBelow(id, weights.size(), "a leaf's number")
                                 : checkBelow(id, splits, "a node's number"));
    return positions;
  };

  Forest forest{.targets = node.size("n_targets")};
  ArrayRef<double> members = allMembers;
  for (auto [mode, feature, value, nanIsTrue, ifTrue, ifFalse] :
       llvm::zip(modes, column(node, "nodes_featureids", splits), values,
                 column(node, "nodes_missing_value_tracks_true", splits, false), children("true"),
                 children("false"))) {
    auto comparison = Comparison(checkBelow(mode, size_t(Comparison::Member) + 1, "a node's mode"));
    SmallVector<double, 1> set(comparison == Comparison::Member ? nextSet(members) : value);
    forest.nodes.push_back({comparison, feature, set, nanIsTrue != 0, ifTrue, ifFalse});
  }
  for (auto [target, weight] : llvm::zip(column(node, "leaf_targetids", weights.size()), weights))
    forest.nodes.push_back(
        {.votes = {{checkBelow(target, forest.targets, "a leaf's target"), weight}}});
  for (int64_t root : node.integers("tree_roots"))
    forest.roots.push_back(checkBelow(root, splits, "a root's number"));
  return forest;
}

Tensor aggregated(const Node &node, Forest forest, Aggregate how) {
  Tensor x = asRows(node.input(0));
  forest.combiner = how == Aggregate::Min   ? Combiner::Min
                    : how == Aggregate::Max ? Combiner::Max
                                            : Combiner::Sum;
  Tensor totals = evaluate(forest, x.type == DType::Float64 ? x : castTo(x, DType::Float32));
  return how == Aggregate::Average ? totals / static_cast<double>(forest.roots.size()) : totals;
}

/// As float32.
Tensor plusBase(const Tensor &scores, ArrayRef<double> base) {
  require(base.size() <= 1 || scores.extent(1) == std::ssize(base),
          "it has {0} base values for {1} scores", base.size(), scores.extent(1));
  return castTo(base.empty() ? scores : scores + constant(*scores.graph, scores.type, base),
                DType::Float32);
}

Tensor regressor(const Node &node) {
  const StringRef names[] = {"AVERAGE", "SUM", "MIN", "MAX"};
  StringRef how = node.has("aggregate_function") ? node.choice("aggregate_function", names) : "SUM";
  Tensor scores = aggregated(node, numberedForest(node, "target", node.size("n_targets")),
                             Aggregate(llvm::find(names, how) - names));
  return transformed(plusBase(scores, realsOrTensor(node, "base_values")), postTransformOf(node));
}

/// The leaves vote for only one of two classes, and their sum is the second's score. Converters
/// write it under the first, whose own score is then derived. As in ONNX Runtime, the sum is a
/// probability if no weight is negative, and otherwise a margin.
Results binaryClassifier(const Node &node, Forest forest, ArrayRef<int64_t> labels) {
  bool isProbability = true, derivesFirst = true;
  forest.targets = 1;
  for (TreeNode &leaf : forest.nodes) {
    for (Vote &vote : leaf.votes) {
      derivesFirst = std::exchange(vote.target, 0) == 0;
      isProbability &= vote.weight >= 0;
    }
  }
  SmallVector<double> all = realsOrTensor(node, "base_values");
  ArrayRef<double> base = derivesFirst ? ArrayRef(all).take_front() : ArrayRef(all).take_back();
  Tensor score = plusBase(aggregated(node, std::move(forest), Aggregate::Sum), base);
  PostTransform transform = postTransformOf(node);
  bool addsToOne = isProbability && transform != PostTransform::Logistic;
  Tensor both = derivesFirst ? withFirstClass(score, addsToOne) : pad(score, 1, 1, 0);
  return {labelAbove(score, isProbability ? 0.5 : 0, labels), transformed(both, transform)};
}

Results classifier(const Node &node) {
  Integers labels = labelsOf(node, "classlabels_int64s");
  Forest forest = numberedForest(node, "class", std::ssize(labels));
  if (labels.size() == 2 && llvm::all_equal(node.integers("class_ids", Integers())))
    return binaryClassifier(node, std::move(forest), labels);
  Tensor scores = plusBase(aggregated(node, std::move(forest), Aggregate::Sum),
                           realsOrTensor(node, "base_values"));
  return {bestLabel(scores, labels), transformed(scores, postTransformOf(node))};
}

Tensor ensemble(const Node &node) {
  auto how = Aggregate(checkBelow(node.integer("aggregate_function", int64_t(Aggregate::Sum)),
                                  size_t(Aggregate::Max) + 1, "'aggregate_function'"));
  auto transform = PostTransform(checkBelow(node.integer("post_transform", 0),
                                            size_t(PostTransform::Probit) + 1, "'post_transform'"));
  return precisionOf(node.floatInput(0),
                     transformed(aggregated(node, listedForest(node), how), transform));
}

} // namespace

Family treeOperators() {
  return {"Tree ensembles",
          {{"ai.onnx.ml.TreeEnsemble", ensemble},
           {"ai.onnx.ml.TreeEnsembleClassifier", classifier},
           {"ai.onnx.ml.TreeEnsembleRegressor", regressor}}};
}

} // namespace tenon::onnx
