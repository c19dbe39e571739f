#include "schedules/emit/Index.h"

#include <numeric>

namespace tenon {

Index Index::of(Value value, int64_t low, int64_t high) {
  Index index(low == high ? low : 0);
  if (low != high)
    index.terms.push_back({value, 1, low, high});
  return index;
}

int64_t Index::low() const {
  int64_t sum = constant;
  for (const Term &term : terms)
    sum += term.scale * (term.scale > 0 ? term.low : term.high);
  return sum;
}

int64_t Index::high() const { return -(*this * -1).low(); }

bool Index::staysInRun(int64_t count, int64_t run) const {
  if (low() >= 0 && low() / run == (high() + count - 1) / run)
    return true;
  int64_t alignment = run;
  for (const Term &term : terms)
    alignment = std::gcd(alignment, term.scale);
  return llvm::mod(constant, alignment) + count <= alignment;
}

Index operator+(Index a, const Index &b) {
  a.constant += b.constant;
  for (const Index::Term &term : b.terms) {
    auto *same = llvm::find_if(a.terms, [&](auto &other) { return other.value == term.value; });
    if (same == a.terms.end())
      a.terms.push_back(term);
    else if ((same->scale += term.scale) == 0)
      a.terms.erase(same);
  }
  return a;
}

Index operator-(const Index &a, const Index &b) { return a + b * -1; }

Index operator*(Index a, Extent factor) {
  if (factor == 0)
    return 0;
  a.constant *= factor.fixed();
  for (Index::Term &term : a.terms)
    term.scale *= factor.fixed();
  return a;
}

Point moved(Point point, int64_t dimension, const Index &steps) {
  point[dimension] = point[dimension] + steps;
  return point;
}

Chunks Chunks::fixed(Extent extent, Extent size) {
  int64_t whole = (extent / size).fixed(), left = (extent % size).fixed();
  return {{{{whole, size.fixed()}, {left != 0, left}}}};
}

Chunks Chunks::even(Extent extent, Extent size) {
  return among(extent, ceilDiv(extent, size).fixed());
}

Chunks Chunks::among(Extent extent, int64_t count) {
  int64_t size = extent.fixed() / count, larger = extent.fixed() % count;
  return {{{{larger, size + 1}, {count - larger, size}}}};
}

} // namespace tenon
