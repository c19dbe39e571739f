#include "compiler/onnx/operators/Einsum.h"

#include "compiler/onnx/operators/Operators.h"
#include "compiler/onnx/tensors/Computes.h"

namespace tenon::onnx {
namespace {

/// A tensor with a letter for each dimension. The dimensions of an ellipsis are labelled with
/// the characters 1, 2, ..., counted from its end.
struct Term {
  Tensor tensor;
  std::string labels;

  /// The dimensions named in `groups`, in that order, and each group merged into one.
  Tensor arranged(ArrayRef<StringRef> groups) const {
    Integers order;
    Shape shape;
    for (StringRef group : groups) {
      for (char label : group)
        order.push_back(static_cast<int64_t>(labels.find(label)));
      shape.push_back(productOf(extentsOf(group)));
    }
    return reshape(transpose(tensor, order), shape);
  }

  Shape extentsOf(StringRef group) const {
    return Shape(llvm::map_range(group, [&](char it) { return tensor.shape()[labels.find(it)]; }));
  }
};

/// The labels of a term, with its ellipsis standing for `ellipsisRank` dimensions.
std::string parseLabels(StringRef text, int64_t ellipsisRank) {
  auto [before, after] = text.split("...");
  require(llvm::all_of(before, llvm::isAlpha) && llvm::all_of(after, llvm::isAlpha),
          "the equation has a term that is not letters and one ellipsis");
  std::string labels = before.str();
  for (int64_t d = text.contains("...") ? ellipsisRank : 0; d > 0; --d)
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
      auto other = static_cast<int64_t>(again);
      require(*term.tensor.graph, isEqual(term.tensor.extent(other), extent),
              "a repeated label has two extents");
      Tensor square = merge(moveAxis(term.tensor, other, axis), axis, axis + 2);
      term.tensor = extent.isFixed()
                        ? slice(square, axis, 0, extent, extent.fixed() + 1)
                        : gather(square, iota(*square.graph, extent) * (extent + 1), axis);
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

/// `x` [batch, M, K] by `y` [batch, K, N]. With K or N of 1, a GEMM's register tile would be empty.
Tensor multiplyBatches(const Tensor &x, const Tensor &y) {
  if (x.extent(2) == 1)
    return x * y;
  if (y.extent(2) != 1 || isKnown(x) || isKnown(y))
    return matmul(x, y);
  checkSameType(x, y);
  auto product = [](ArrayRef<Expr> it) { return it[0] * it[1]; };
  // A loop nest gives each sum to one thread, and so suits many short ones.
  constexpr int64_t fewestSums = 64, longestSum = 4096;
  ArrayRef<Extent> sums = x.shape().drop_back();
  if (productOf(sums).typical() < fewestSums || x.extent(2).typical() > longestSum)
    return mapReduce(Combiner::Sum, x.type, {x, swapLast(y)}, 2, product);
  Indexed matrices{x, {0, 1, 2}}, vectors{merge(y, 1, 3), {0, 2}};
  return unsqueeze(reduceOver(Combiner::Sum, sums, x.extent(2), {matrices, vectors}, product), 2);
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
      left[d] = right[shared] = commonShape(*a.tensor.graph, left[d], right[shared])[0];
  }
  llvm::copy_if(b.labels, std::back_inserter(columns),
                [&](char it) { return !StringRef(a.labels).contains(it); });
  a.tensor = broadcast(a.tensor, left);
  b.tensor = broadcast(b.tensor, right);
  Tensor x = a.arranged({batch, rows, inner}), y = b.arranged({batch, inner, columns});
  Shape shape = joined(a.extentsOf(batch + rows), b.extentsOf(columns));
  return {reshape(multiplyBatches(x, y), shape), batch + rows + columns};
}

} // namespace

Tensor einsum(const Node &node) {
  std::string equation = node.text("equation").str(), all;
  std::erase(equation, ' ');
  auto [given, wanted] = StringRef(equation).split("->");
  auto texts = llvm::to_vector(llvm::split(given, ','));
  std::vector<Tensor> inputs = node.inputs();
  require(texts.size() == inputs.size(), "the equation has {0} terms for {1} inputs", texts.size(),
          inputs.size());
  SmallVector<Term> terms;
  int64_t outputEllipsisRank = 0;
  for (auto [text, input] : llvm::zip(texts, inputs)) {
    int64_t ellipsisRank = input.rank() - llvm::count_if(text, llvm::isAlpha);
    std::string labels = parseLabels(text, ellipsisRank);
    checkRank(input, std::ssize(labels), "the input for '" + text.str() + "'");
    outputEllipsisRank = std::max(outputEllipsisRank, ellipsisRank);
    all += labels;
    terms.push_back(withDistinctLabels({input, labels}));
  }
  bool isExplicit = StringRef(equation).contains("->");
  std::string output = parseLabels(isExplicit ? wanted : "...", outputEllipsisRank);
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
  return transpose(result.tensor, Integers(llvm::map_range(
                                      output, [&](char it) { return result.labels.find(it); })));
}

} // namespace tenon::onnx
