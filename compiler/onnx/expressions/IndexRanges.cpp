#include "compiler/onnx/expressions/IndexRanges.h"

namespace tenon::onnx {
namespace {

/// What would pass these is an atom, or has no bound. So no bound overflows, and nor does a value
/// that has both.
constexpr int64_t largestMultiple = int64_t{1} << 24, largestNumber = int64_t{1} << 36;

/// The steps that one question may take, which also bounds its recursion.
constexpr int64_t fuelPerQuestion = 500;

/// How many facts are combined into one bound.
constexpr int longestChain = 2;

using Bound = std::optional<Extent>;

bool isModest(Extent extent) {
  return std::abs(extent.typical()) <= largestNumber &&
         std::abs(extent.fixedPart()) <= largestNumber;
}

bool isModest(const LinearForm &form) {
  return isModest(form.constant) &&
         llvm::all_of(llvm::make_second_range(form.terms),
                      [](int64_t it) { return std::abs(it) <= largestMultiple; });
}

Bound product(Bound a, Bound b) {
  auto size = [](Extent it) { return std::abs(static_cast<double>(it.typical())); };
  return a && b && size(*a) * size(*b) <= largestNumber ? Bound(*a * *b) : std::nullopt;
}

Bound both(Bound a, Bound b, Extent (*join)(Extent, Extent)) {
  return a && b ? Bound(join(*a, *b)) : std::nullopt;
}

Bound either(Bound a, Bound b, Extent (*join)(Extent, Extent)) {
  return a && b ? Bound(join(*a, *b)) : a ? a : b;
}

bool isNatural(Bound bound) { return bound && isSurelyAtMost(0, *bound); }

LinearForm negated(const LinearForm &form) { return LinearForm().plus(form, -1); }

/// What a step gives for two formulas of sizes, if that is such a formula too.
Bound foldSizes(const Step &step, Extent a, Extent b) {
  if (step.is("multiply"))
    return product(a, b);
  if (step.is("minimum"))
    return minimum(a, b);
  if (step.is("maximum"))
    return maximum(a, b);
  if ((step.is("floor_divide") || step.is("mod")) && b != 0 && isSurelyAtMost(0, b))
    return step.is("mod") ? a % b : a / b;
  return std::nullopt;
}

std::optional<LinearForm> combineForms(const Step &step, const LinearForm &a, const LinearForm &b) {
  if (step.is("within"))
    return a;
  if (step.is("add") || step.is("subtract"))
    return a.plus(b, step.is("add") ? 1 : -1);
  if (a.terms.empty() && b.terms.empty())
    if (Bound folded = foldSizes(step, a.constant, b.constant))
      return LinearForm{{}, *folded};
  auto isFactor = [](const LinearForm &it) {
    return it.terms.empty() && it.constant.isFixed() &&
           std::abs(it.constant.fixed()) <= largestMultiple;
  };
  if (!step.is("multiply") || (!isFactor(a) && !isFactor(b)))
    return std::nullopt;
  return isFactor(a) ? LinearForm().plus(b, a.constant.fixed())
                     : LinearForm().plus(a, b.constant.fixed());
}

} // namespace

LinearForm LinearForm::plus(const LinearForm &other, int64_t factor) const {
  LinearForm sum{terms, constant + other.constant * factor};
  for (auto [atom, multiple] : other.terms)
    if ((sum.terms[atom] += multiple * factor) == 0)
      sum.terms.erase(atom);
  return sum;
}

IndexRanges::IndexRanges(const Expression &expression, ArrayRef<Tensor> inputs)
    : steps_(expression.steps) {
  for (StepId step = 0; step < steps_.size(); ++step)
    forms_.push_back(linearize(step, inputs));
  for (StepId step : expression.axes)
    extents.push_back(extentOf(step));
}

LinearForm IndexRanges::linearize(StepId number, ArrayRef<Tensor> inputs) const {
  const Step &step = steps_[number];
  std::optional<LinearForm> form;
  if (step.type != DType::Int64)
    form = std::nullopt;
  else if (step.is("size"))
    return {{}, inputs[step.input].shape()[step.number]};
  else if (step.is("constant") && step.number >= -largestNumber && step.number <= largestNumber)
    form = {{}, step.number};
  else if (step.is("negative"))
    form = negated(forms_[step.operands[0]]);
  else if (step.operands.size() == 2)
    form = combineForms(step, forms_[step.operands[0]], forms_[step.operands[1]]);
  return form && isModest(*form) ? *form : LinearForm{{{number, 1}}};
}

Extent IndexRanges::extentOf(StepId step) const {
  require(forms_[step].terms.empty(), "an extent is too large, or is no formula of sizes");
  return forms_[step].constant;
}

/// Whether computing `step` cannot wrap around, so that it equals its form.
bool IndexRanges::isExact(StepId step) const {
  Interval interval = intervalOf(step, {});
  return forms_[step].terms.contains(step) || (interval.low && interval.high);
}

bool IndexRanges::assume(StepId condition, bool outcome, Facts &facts) const {
  fuel_ = fuelPerQuestion;
  return assumeWithin(condition, outcome, facts);
}

bool IndexRanges::assumeWithin(StepId condition, bool outcome, Facts &facts) const {
  const Step &step = steps_[condition];
  if (--fuel_ < 0)
    return false;
  if (step.is("not"))
    return assumeWithin(step.operands[0], !outcome, facts);
  if (step.is(outcome ? "and" : "or")) {
    bool isWhole = assumeWithin(step.operands[0], outcome, facts);
    return assumeWithin(step.operands[1], outcome, facts) && isWhole;
  }
  bool orders = step.is("less") || step.is("less_equal");
  auto isExactIndex = [&](StepId it) { return steps_[it].type == DType::Int64 && isExact(it); };
  if (!(orders || step.is(outcome ? "equal" : "not_equal")) ||
      !llvm::all_of(step.operands, isExactIndex))
    return false;
  LinearForm gap = forms_[step.operands[1]].plus(forms_[step.operands[0]], -1);
  if (orders) {
    gap = outcome ? gap : negated(gap);
    gap.constant -= step.is("less") == outcome ? 1 : 0;
  } else {
    facts.push_back(negated(gap));
  }
  facts.push_back(gap);
  return true;
}

Facts IndexRanges::rangeFacts(StepId index, Extent extent) const {
  return {forms_[index], LinearForm{{}, extent - 1}.plus(forms_[index], -1)};
}

bool IndexRanges::provesInRange(StepId index, Extent extent, const Facts &given) const {
  return proves(rangeFacts(index, extent), given);
}

bool IndexRanges::proves(const Facts &claims, const Facts &given) const {
  return llvm::all_of(claims, [&](const LinearForm &claim) {
    fuel_ = fuelPerQuestion;
    return isNatural(lowest(claim, given, longestChain));
  });
}

/// The best of the bound that the atoms give, and of those of `form` less a multiple of a fact.
Bound IndexRanges::lowest(const LinearForm &form, const Facts &facts, int chain) const {
  if (--fuel_ < 0 || !isModest(form))
    return std::nullopt;
  Bound best = form.constant;
  for (auto [atom, multiple] : form.terms) {
    Interval interval = intervalOfAtom(steps_[atom], facts);
    best = both(best, product(multiple > 0 ? interval.low : interval.high, multiple),
                [](Extent a, Extent b) { return a + b; });
  }
  for (const LinearForm &fact : ArrayRef(facts).take_front(chain > 0 ? facts.size() : 0)) {
    auto shared = llvm::find_if(fact.terms, [&](auto term) {
      auto own = form.terms.find(term.first);
      return own != form.terms.end() && own->second / term.second > 0;
    });
    if (shared != fact.terms.end()) {
      int64_t factor = form.terms.at(shared->first) / shared->second;
      best = either(best, lowest(form.plus(fact, -factor), facts, chain - 1), maximum);
    }
  }
  return best;
}

IndexRanges::Interval IndexRanges::intervalOf(StepId step, const Facts &facts) const {
  Interval interval{lowest(forms_[step], facts, 1),
                    product(lowest(negated(forms_[step]), facts, 1), -1)};
  bool mayWrap = !forms_[step].terms.contains(step) && !(interval.low && interval.high);
  return mayWrap ? Interval() : interval;
}

IndexRanges::Interval IndexRanges::intervalOfAtom(const Step &step, const Facts &facts) const {
  if (step.is("axis"))
    return {0, extents[step.number] - 1};
  if (step.is("cast")) {
    DType from = steps_[step.operands[0]].type;
    if (isFloat(from) || bitsOf(from) > 32)
      return {};
    int64_t count = from == DType::Bool ? 2 : int64_t{1} << bitsOf(from);
    return isUnsigned(from) ? Interval{0, count - 1} : Interval{-count / 2, count / 2 - 1};
  }
  if (step.is("floor_divide") || step.is("mod"))
    return intervalOfDivision(step, facts);
  if (step.is("where") || step.is("minimum") || step.is("maximum"))
    return intervalOfChoice(step, facts);
  if (!step.is("multiply") && !step.is("abs"))
    return {};
  Interval a = intervalOf(step.operands.front(), facts),
           b = intervalOf(step.operands.back(), facts);
  Bound high = step.is("abs") ? both(a.high, product(a.low, -1), maximum) : product(a.high, b.high);
  if (!high || !(step.is("abs") || (isNatural(a.low) && isNatural(b.low))))
    return {};
  return {step.is("abs") ? 0 : product(a.low, b.low), high};
}

IndexRanges::Interval IndexRanges::intervalOfChoice(const Step &step, const Facts &facts) const {
  auto branch = [&](bool isFirst) {
    Facts known = facts;
    if (step.is("where"))
      assumeWithin(step.operands[0], isFirst, known);
    return intervalOf(step.operands.end()[isFirst ? -2 : -1], known);
  };
  Interval a = branch(true), b = branch(false);
  return {step.is("maximum") ? either(a.low, b.low, maximum) : both(a.low, b.low, minimum),
          step.is("minimum") ? either(a.high, b.high, minimum) : both(a.high, b.high, maximum)};
}

IndexRanges::Interval IndexRanges::intervalOfDivision(const Step &step, const Facts &facts) const {
  const LinearForm &divisor = forms_[step.operands[1]];
  Extent by = divisor.constant;
  // Nothing is computed unless each axis has a position.
  auto isAtMostDivisor = [&](Extent extent) { return isSurelyAtMost(extent, by); };
  if (!divisor.terms.empty() || !(isAtMostDivisor(1) || llvm::any_of(extents, isAtMostDivisor)))
    return {};
  if (step.is("mod"))
    return {0, by - 1};
  auto [low, high] = intervalOf(step.operands[0], facts);
  return {low ? Bound(*low / by) : low, high ? Bound(*high / by) : high};
}

} // namespace tenon::onnx
