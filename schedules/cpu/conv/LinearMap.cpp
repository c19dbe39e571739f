#include "schedules/cpu/conv/LinearMap.h"

#include "schedules/emit/VectorMath.h"

namespace tenon {
namespace {

using Row = std::vector<double>;

struct Term {
  double factor;
  Expr value;
};
using Terms = SmallVector<Term, 8>;

Expr constantLike(Expr x, double number) {
  return x.isFloat() ? x.like(number) : x.like(static_cast<int64_t>(number));
}

Expr plus(Expr sum, const Term &term) {
  if (std::abs(term.factor) == 1)
    return term.factor > 0 ? sum + term.value : sum - term.value;
  Expr factor = constantLike(sum, term.factor);
  return multiplyAdd(term.value, factor, sum);
}

/// Starts from a term that needs no multiplication, if there is one.
Expr sumOf(Terms terms) {
  auto *plain = llvm::find_if(terms, [](const Term &term) { return term.factor == 1; });
  if (plain != terms.end())
    std::rotate(terms.begin(), plain, plain + 1);
  auto [factor, sum] = terms.front();
  if (factor != 1)
    sum = sum * constantLike(sum, factor);
  for (const Term &term : llvm::drop_begin(terms))
    sum = plus(sum, term);
  return sum;
}

/// Whether `b` is `a` with the signs of some of its entries changed, and of others not.
bool differInSigns(const Row &a, const Row &b) {
  auto isAlike = [](double x, double y) { return std::abs(x) == std::abs(y); };
  auto isOpposite = [](double x, double y) { return x == -y; };
  return llvm::equal(a, b, isAlike) && a != b && !llvm::equal(a, b, isOpposite);
}

Row columnOf(const Coefficients &matrix, size_t column) {
  Row entries;
  for (const Row &row : matrix)
    entries.push_back(row[column]);
  return entries;
}

bool isUsed(const Coefficients &matrix, size_t column) {
  return llvm::any_of(matrix, [&](const Row &row) { return row[column] != 0; });
}

/// Replaces each two columns that differ in signs, and their inputs, by their sum and difference.
void pairColumns(Coefficients &matrix, Values &inputs) {
  for (size_t a = 0, b = 1; b < inputs.size(); ++a, ++b) {
    if (!differInSigns(columnOf(matrix, a), columnOf(matrix, b)))
      continue;
    std::tie(inputs[a], inputs[b]) = std::pair(inputs[a] + inputs[b], inputs[a] - inputs[b]);
    for (Row &row : matrix)
      std::tie(row[a], row[b]) = std::pair((row[a] + row[b]) / 2, (row[a] - row[b]) / 2);
  }
}

/// The terms of (`a` + `sign` `b`) / 2.
Terms termsOf(const Row &a, double sign, const Row &b, const Values &inputs) {
  Terms terms;
  for (auto [x, y, input] : llvm::zip_equal(a, b, inputs))
    if (x + sign * y != 0)
      terms.push_back({(x + sign * y) / 2, input});
  return terms;
}

/// Their sum, with the smallest factor left outside.
Term factored(Terms terms) {
  double smallest = llvm::min_element(terms, [](const Term &a, const Term &b) {
                      return std::abs(a.factor) < std::abs(b.factor);
                    })->factor;
  for (Term &term : terms)
    term.factor /= smallest;
  return {smallest, sumOf(terms)};
}

} // namespace

Values linearMap(const Coefficients &matrix, function_ref<Expr(int64_t)> input) {
  Coefficients rows(matrix.size());
  Values inputs, sums;
  for (int64_t column = 0; column < std::ssize(matrix[0]); ++column) {
    if (!isUsed(matrix, column))
      continue;
    inputs.push_back(input(column));
    for (auto [row, given] : llvm::zip_equal(rows, matrix))
      row.push_back(given[column]);
  }
  pairColumns(rows, inputs);

  while (sums.size() < rows.size()) {
    const Row &row = rows[sums.size()];
    if (sums.size() + 1 < rows.size() && differInSigns(row, rows[sums.size() + 1])) {
      const Row &next = rows[sums.size() + 1];
      Expr even = sumOf(termsOf(row, 1, next, inputs));
      Term odd = factored(termsOf(row, -1, next, inputs));
      sums.append({plus(even, odd), plus(even, {-odd.factor, odd.value})});
    } else {
      Terms terms = termsOf(row, 1, row, inputs);
      sums.push_back(terms.empty() ? inputs[0].like(0) : sumOf(terms));
    }
  }
  return sums;
}

void linearMap(const Coefficients &vertical, const Coefficients &horizontal,
               function_ref<Expr(int64_t, int64_t)> at,
               function_ref<void(int64_t, const Values &)> take) {
  std::vector<Values> columns(horizontal[0].size());
  for (int64_t x = 0; x < std::ssize(columns); ++x)
    if (isUsed(horizontal, x))
      columns[x] = linearMap(vertical, [&](int64_t y) { return at(y, x); });
  for (int64_t y = 0; y < std::ssize(vertical); ++y)
    take(y, linearMap(horizontal, [&](int64_t x) { return columns[x][y]; }));
}

} // namespace tenon
