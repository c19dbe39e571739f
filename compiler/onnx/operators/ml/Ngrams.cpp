#include "compiler/onnx/operators/ml/Ngrams.h"

#include "compiler/onnx/operators/Operators.h"
#include "compiler/onnx/operators/ml/Scores.h"
#include "compiler/onnx/tensors/Bodies.h"

namespace tenon::onnx {
namespace {

/// The pool's n-grams of one length, in lexicographic order, with the column that counts each.
using Ngrams = std::map<std::vector<int64_t>, int64_t>;

/// Whether the n-gram `entry` of `pool` comes before the tokens, and whether it equals them.
std::pair<Expr, Expr> compare(const Body &body, Value pool, Expr entry, ArrayRef<Expr> tokens) {
  Expr isSame = equal(entry, entry), isBefore = notEqual(entry, entry);
  for (auto [place, token] : llvm::enumerate(tokens)) {
    Expr own = body.read(pool, {entry, entry.like(place)});
    isBefore = isBefore | (isSame & (own < token));
    isSame = isSame & equal(own, token);
  }
  return {isBefore, isSame};
}

/// For each position in `x` [rows, length]: the column of the n-gram that starts there, with its
/// tokens `stride` apart, or else `none`.
Tensor columnsOf(const Tensor &x, const Ngrams &ngrams, int64_t stride, int64_t none) {
  Graph &graph = *x.graph;
  Integers flat, columns(llvm::make_second_range(ngrams));
  for (const std::vector<int64_t> &ngram : llvm::make_first_range(ngrams))
    llvm::append_range(flat, ngram);
  int64_t count = std::ssize(ngrams), n = std::ssize(flat) / count;
  Shape shape{x.extent(0), maximum(x.extent(1) - (n - 1) * stride, 0)};
  Tensor tables[] = {x, reshape(constant(graph, flat), {count, n}), constant(graph, columns)};
  return generate(graph, DType::Int64, shape, {}, tables, [&](const Body &body) {
    SmallVector<Expr> tokens;
    for (int64_t place = 0; place < n; ++place)
      tokens.push_back(body.read(body.tables[0], {body.index(0), body.index(1) + place * stride}));
    Expr entry =
        firstWhere(body, body.integer(count - 1), llvm::bit_width(ngrams.size()), [&](Expr it) {
          return isFalse(compare(body, body.tables[1], it, tokens).first);
        });
    return select(compare(body, body.tables[1], entry, tokens).second,
                  body.read(body.tables[2], entry), entry.like(none));
  });
}

/// By length, from 1.
std::vector<Ngrams> poolOf(const Node &node, ArrayRef<int64_t> columns) {
  require(node.texts("pool_strings").empty(), "strings are not supported");
  Integers tokens = node.integers("pool_int64s"), starts = node.integers("ngram_counts");
  starts.push_back(std::ssize(tokens));
  require(llvm::is_sorted(starts) && starts[0] >= 0, "'ngram_counts' does not fit the pool");
  std::vector<Ngrams> pool(starts.size() - 1);
  for (int64_t n = 1; n <= std::ssize(pool); ++n) {
    for (int64_t start = starts[n - 1]; start + n <= starts[n]; start += n) {
      require(!columns.empty(), "'ngram_indexes' has too few entries");
      pool[n - 1][ArrayRef(tokens).slice(start, n)] = columns.consume_front();
    }
  }
  return pool;
}

} // namespace

Tensor tfIdfVectorizer(const Node &node) {
  constexpr int64_t longest = 64;
  Graph &graph = node.graph();
  Tensor x = castTo(asRows(node.integerInput(0)), DType::Int64);
  Integers columns = node.integers("ngram_indexes");
  require(!columns.empty() && *llvm::min_element(columns) >= 0 &&
              *llvm::max_element(columns) < limits::size,
          "'ngram_indexes' must be from 0 to {0}", limits::size - 1);
  int64_t width = *llvm::max_element(columns) + 1, skips = node.integer("max_skip_count");
  int64_t least = node.size("min_gram_length"), most = node.size("max_gram_length");
  require(skips >= 0 && skips <= longest && most <= longest,
          "'max_skip_count' and 'max_gram_length' must be from 0 to {0}", longest);

  std::vector<Ngrams> pool = poolOf(node, columns);
  std::vector<Tensor> found{slice(x, 1, 0, 0)};
  for (int64_t n = least; n <= std::min(most, std::ssize(pool)); ++n)
    for (int64_t stride = 1; stride <= (n == 1 ? 1 : skips + 1) && !pool[n - 1].empty(); ++stride)
      found.push_back(columnsOf(x, pool[n - 1], stride, width));
  Tensor all = concat(found, 1);
  auto filled = [&](Extent count, double number) {
    return fill(graph, DType::Float32, {x.extent(0), count, 1}, number);
  };
  Tensor counts = scatterRows(filled(width + 1, 0), all, filled(all.extent(1), 1),
                              [](Expr old, Expr one) { return old + one; });
  counts = slice(pick(counts, 2, 0), 1, 0, width);

  StringRef mode = node.choice("mode", {"TF", "IDF", "TFIDF"});
  if (mode == "IDF")
    counts = map(counts, [](Expr it) { return minimum(it, 1); });
  if (!node.reals("weights").empty() && mode != "TF")
    counts = counts * parameter(node, "weights", Extent(width));
  return node.input(0).rank() == 1 ? flatten(counts) : counts;
}

} // namespace tenon::onnx
