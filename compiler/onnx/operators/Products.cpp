// Matrix products and determinants.
#include "compiler/onnx/operators/Operators.h"

namespace tenon::onnx {
namespace {

Tensor matrixProduct(const Node &node) { return matmul(node.input(0), node.input(1)); }

Tensor scaled(const Tensor &x, double factor) {
  return isFloat(x.type) || factor == 1 ? x * factor
                                        : castTo(castTo(x, DType::Float64) * factor, x.type);
}

Tensor gemm(const Node &node) {
  Tensor a = node.input(0), b = node.input(1), c = node.optional(2);
  checkRank(b, 2, "B");
  Tensor product =
      matmul(node.flag("transA") ? swapLast(a) : a, node.flag("transB") ? swapLast(b) : b);
  double beta = node.real("beta", 1);
  return plus(scaled(product, node.real("alpha", 1)), c && beta != 0 ? scaled(c, beta) : Tensor());
}

Tensor groupedMatMul(const Node &node) {
  Tensor x = node.input(0), weights = node.input(1), bias = node.optional(3);
  checkRank(x, 2, "the input");
  checkRank(weights, 3, "the weights");
  checkRank(node.input(2), 2, "the group indices");
  if (node.flag("transB"))
    weights = swapLast(weights);
  Tensor groups = checkBetween(node.input(2), 0, weights.extent(0) - 1, "a group index");
  Shape shape{x.extent(0), groups.extent(1), weights.extent(2)};
  if (x.extent(1) != weights.extent(1))
    refuse("shapes {0} and {1} cannot be multiplied", toString(x.shape()),
           toString(weights.shape()));
  checkSameType(x, weights);
  auto rowByColumn = [&](const Body &body) {
    Expr zero = identityOf(body.builder, body.location, Combiner::Sum, elementOf(x.value));
    return body.loop(
        body.integer(0), body.integer(x.extent(1)), zero, [&](Expr k, ArrayRef<Expr> sum) {
          Expr weight = body.read(body.tables[1], {body.inputs[0], k, body.index(2)});
          return SmallVector<Expr>{sum[0] + body.read(body.tables[0], {body.index(0), k}) * weight};
        })[0];
  };
  Tensor product = x.count() == 0 ? fill(node.graph(), x.type, shape, 0)
                                  : generate(node.graph(), x.type, shape, unsqueeze(groups, 2),
                                             {x, weights}, rowByColumn);
  return bias ? plus(product, gather(broadcast(bias, {weights.extent(0), shape[2]}), groups, 0))
              : product;
}

/// Gaussian elimination with the largest pivot, one column at a time on ever smaller matrices.
Tensor determinant(const Node &node) {
  Tensor x = node.floatInput(0);
  Extent order = x.extent(-1);
  require(x.extent(-2) == order, "shape {0} is not of square matrices", toString(x.shape()));
  node.unroll(order);
  Tensor rest = merge(x, 0, x.rank() - 2);
  Tensor product = fill(node.graph(), x.type, {rest.extent(0), 1, 1}, 1);
  for (Extent size = order; size > 0; --size) {
    Tensor best = positionOf(Combiner::Max, map(slice(rest, 2, 0, 1), abs), 1);
    Tensor swapped = map(along(iota(node.graph(), size), 1, 3), best, [](Expr row, Expr pivot) {
      return select(equal(row, 0), pivot, select(equal(row, pivot), row.like(0), row));
    });
    rest = gatherElements(rest, broadcast(swapped, rest.shape()), 1);
    Tensor top = slice(rest, 1, 0, 1), below = slice(rest, 1, 1, size - 1),
           pivot = slice(top, 2, 0, 1);
    product = where(best, product * -1, product) * pivot;
    Tensor factors = map(slice(below, 2, 0, 1), pivot,
                         [](Expr a, Expr b) { return select(equal(b, 0), b, a / b); });
    rest = slice(below, 2, 1, size - 1) - factors * slice(top, 2, 1, size - 1);
  }
  return reshape(product, x.shape().drop_back(2));
}

/// A tensor with a letter for each dimension. Those of an ellipsis get characters below the
/// letters.
struct Term {
  Tensor tensor;
  std::string labels;

  /// The dimensions named in `groups`, in that order, and each group merged into one.
  Tensor arranged(ArrayRef<StringRef> groups) const {
    Shape order, shape;
    for (StringRef group : groups) {
      for (char label : group)
        order.push_back(static_cast<int64_t>(labels.find(label)));
      shape.push_back(countOf(extentsOf(group)));
    }
    return reshape(transpose(tensor, order), shape);
  }

  Shape extentsOf(StringRef group) const {
    return Shape(llvm::map_range(group, [&](char it) { return tensor.shape()[labels.find(it)]; }));
  }
};

/// The labels of a term, with its ellipsis standing for `spread` dimensions.
std::string parseLabels(StringRef text, int64_t spread) {
  auto [before, after] = text.split("...");
  require(llvm::all_of(before, llvm::isAlpha) && llvm::all_of(after, llvm::isAlpha),
          "the equation has a term that is not letters and one ellipsis");
  std::string labels = before.str();
  for (int64_t d = text.contains("...") ? spread : 0; d > 0; --d)
    labels += static_cast<char>(d);
  return labels + after.str();
}

/// Takes the diagonal wherever a label repeats.
Term withDistinctLabels(Term term) {
  for (size_t first = 0; first < term.labels.size(); ++first) {
    for (size_t again;
         (again = term.labels.find(term.labels[first], first + 1)) != std::string::npos;) {
      auto axis = static_cast<int64_t>(first);
      Extent extent = term.tensor.extent(axis);
      require(term.tensor.shape()[again] == extent, "a repeated label has two extents");
      Tensor square =
          merge(moveAxis(term.tensor, static_cast<int64_t>(again), axis), axis, axis + 2);
      term.tensor = slice(square, axis, 0, extent, extent + 1);
      term.labels.erase(again, 1);
    }
  }
  return term;
}

/// Sums over the labels that are not in `needed`.
Term keeping(Term term, StringRef needed) {
  for (int64_t d = term.tensor.rank() - 1; d >= 0; --d) {
    if (needed.contains(term.labels[d]))
      continue;
    term.tensor = pick(reduce(Combiner::Sum, term.tensor, d), d, 0);
    term.labels.erase(d, 1);
  }
  return term;
}

/// Multiplies two terms as one batched matmul, summing over what is not `needed` later.
Term contract(Term a, Term b, const std::string &needed) {
  a = keeping(a, needed + b.labels);
  b = keeping(b, needed + a.labels);
  std::string batch, rows, inner, columns;
  Shape left(a.tensor.shape()), right(b.tensor.shape());
  for (auto [d, label] : llvm::enumerate(a.labels)) {
    size_t shared = b.labels.find(label);
    (shared == std::string::npos         ? rows
     : StringRef(needed).contains(label) ? batch
                                         : inner) += label;
    if (shared != std::string::npos)
      left[d] = right[shared] = commonShape(left[d], right[shared])[0];
  }
  llvm::copy_if(b.labels, std::back_inserter(columns),
                [&](char it) { return !StringRef(a.labels).contains(it); });
  a.tensor = broadcast(a.tensor, left);
  b.tensor = broadcast(b.tensor, right);
  Tensor x = a.arranged({batch, rows, inner}), y = b.arranged({batch, inner, columns});
  Shape shape = joined(a.extentsOf(batch + rows), b.extentsOf(columns));
  return {reshape(x.extent(2) == 1 ? x * y : matmul(x, y), shape), batch + rows + columns};
}

Tensor einsum(const Node &node) {
  std::string equation = node.text("equation").str(), all;
  std::erase(equation, ' ');
  auto [given, wanted] = StringRef(equation).split("->");
  auto texts = llvm::to_vector(llvm::split(given, ','));
  std::vector<Tensor> inputs = node.inputs();
  require(texts.size() == inputs.size(), "the equation has {0} terms for {1} inputs", texts.size(),
          inputs.size());
  SmallVector<Term> terms;
  int64_t widest = 0;
  for (auto [text, input] : llvm::zip(texts, inputs)) {
    int64_t spread = input.rank() - llvm::count_if(text, llvm::isAlpha);
    std::string labels = parseLabels(text, spread);
    checkRank(input, std::ssize(labels), "the input for '" + text.str() + "'");
    widest = std::max(widest, spread);
    all += labels;
    terms.push_back(withDistinctLabels({input, labels}));
  }
  bool isExplicit = StringRef(equation).contains("->");
  std::string output = parseLabels(isExplicit ? wanted : "...", widest);
  for (char letter = 'A'; !isExplicit && letter <= 'z'; ++letter)
    if (llvm::count(all, letter) == 1)
      output += letter;

  Term result = terms[0];
  for (size_t next = 1; next < terms.size(); ++next) {
    std::string needed = output;
    for (const Term &later : ArrayRef(terms).drop_front(next + 1))
      needed += later.labels;
    result = contract(result, terms[next], needed);
  }
  result = keeping(result, output);
  require(result.labels.size() == output.size(),
          "the output has a label twice, or one of no input");
  return transpose(result.tensor,
                   Shape(llvm::map_range(output, [&](char it) { return result.labels.find(it); })));
}

} // namespace

Family productOperators() {
  return {"Products",
          {{"Det", determinant},
           {"Einsum", einsum, "", "Operands are contracted from left to right."},
           {"Gemm", gemm},
           {"GroupedMatMul", groupedMatMul},
           {"MatMul", matrixProduct}}};
}

} // namespace tenon::onnx
