// Which way a split goes cannot be predicted, so the kernel never branches on one. It compares a
// key with a threshold (ForestTables.h), and adds the answer to an address. Each step then waits
// for three dependent loads, so several trees are walked at once to overlap them.
//
//   for each block of rows:  for each group of trees:  for each row:
//     until all are at leaves:  a few steps down each tree
//     add the leaves' votes to the row's
#include "compiler/onnx/operators/ml/Forest.h"

#include "compiler/onnx/operators/ml/ForestTables.h"
#include "compiler/onnx/tensors/Bodies.h"
#include "compiler/onnx/tensors/Indexing.h"
#include "compiler/onnx/tensors/Kernels.h"
#include "compiler/onnx/tensors/Known.h"
#include "compiler/onnx/tensors/Views.h"

namespace tenon::onnx {
namespace {

using enum ForestTables::Field;

/// The rows that a group of trees serves while it is in the cache.
constexpr int64_t rowsPerBlock = 64;

/// Trees up to this deep are walked to their full depth, and others a few steps at a time.
constexpr int64_t shallow = 8, stepsPerRound = 3;

DType keyTypeOf(const Tensor &x) { return x.type == DType::Float64 ? DType::Int64 : DType::Int32; }

/// [rows, columns].
Tensor keysOf(const Tensor &x, const ForestTables &tables) {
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
  Walk(const Body &body, const ForestTables &tables, Combiner combiner)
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

  Expr field(Expr address, ForestTables::Field which) const {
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
  const ForestTables &tables_;
  Combiner combiner_;
};

} // namespace

Tensor evaluate(const Forest &forest, const Tensor &x) {
  Graph &graph = *x.graph;
  bool isDouble = x.type == DType::Float64;
  ForestTables tables = ForestTables::of(forest, graph, isDouble);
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
