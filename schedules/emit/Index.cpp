#include "schedules/emit/Index.h"

#include "ir/support/Invariant.h"

#include <numeric>

namespace tenon {

Index Index::of(Value value, Extent low, Extent high) {
  Index index(low == high ? low : 0);
  if (low != high)
    index.terms.push_back({value, 1, low, high});
  return index;
}

int64_t Index::fixed() const {
  invariant(terms.empty(), "the index is known at compile time");
  return constant.fixed();
}

Extent Index::low() const {
  Extent sum = constant;
  for (const auto &[value, scale, low, high] : terms) {
    if (scale.lowest() >= 0 || scale.highest() <= 0)
      sum += scale * (scale.lowest() >= 0 ? low : high);
    else
      sum += minimum(scale * low, scale * high);
  }
  return sum;
}

Extent Index::high() const { return -(*this * -1).low(); }

bool Index::staysInRun(int64_t count, Extent run) const {
  if (low().lowest() >= 0 && isSurelyBelow(high() + count - 1, (low() / run + 1) * run))
    return true;
  int64_t alignment = commonDivisorOf(run);
  alignment = std::gcd(alignment, commonDivisorOf(constant - constant.fixedPart()));
  for (const Term &term : terms)
    alignment = std::gcd(alignment, commonDivisorOf(term.scale));
  return llvm::mod(constant.fixedPart(), alignment) + count <= alignment;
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
  a.constant *= factor;
  for (Index::Term &term : a.terms)
    term.scale *= factor;
  return a;
}

Point moved(Point point, int64_t dimension, const Index &steps) {
  point[dimension] = point[dimension] + steps;
  return point;
}

Chunks Chunks::fixed(Extent extent, Extent size) {
  int64_t whole = extent.typical() / size.fixed(), left = extent.typical() % size.fixed();
  return {{{{whole, size.fixed()}, {left != 0, left}}}, extent, size.fixed(), false};
}

Chunks Chunks::even(Extent extent, Extent size) {
  int64_t count = std::max<int64_t>(ceilDiv(extent.typical(), size.fixed()), 1);
  return {among(extent.typical(), count).groups, extent, size.fixed(), true};
}

Chunks Chunks::among(Extent extent, int64_t count) {
  int64_t size = extent.fixed() / count, larger = extent.fixed() % count;
  return {{{{larger, size + 1}, {count - larger, size}}}, extent, size + 1, true};
}

Extent Chunks::count() const {
  return extent.isOpen() ? ceilDiv(extent, size) : groups[0].count + groups[1].count;
}

int64_t Chunks::largest() const {
  if (extent.isOpen())
    return std::min(size, extent.highest());
  return groups[0].count > 0 ? groups[0].size : groups[1].size;
}

} // namespace tenon
