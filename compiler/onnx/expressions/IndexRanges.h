// Bounds on the int64 values of an expression. Each is a linear form of atoms, which are the axes
// and whatever else is not linear, such as a quotient or a number from the data.
#pragma once

#include "compiler/onnx/expressions/Expression.h"

namespace tenon::onnx {

struct LinearForm {
  std::map<StepId, int64_t> terms; ///< the multiple of each atom
  Extent constant = 0;

  /// This plus `factor` times `other`.
  LinearForm plus(const LinearForm &other, int64_t factor = 1) const;
};

/// Forms that are known not to be negative.
using Facts = std::vector<LinearForm>;

class IndexRanges {
public:
  /// Refuses if the extent of an axis is not a formula of the inputs' sizes.
  IndexRanges(const Expression &expression, ArrayRef<Tensor> inputs);

  const LinearForm &formOf(StepId step) const { return forms_[step]; }

  /// The value of `step`, which must follow from sizes alone.
  Extent extentOf(StepId step) const;

  /// Adds to `facts` what follows if `condition` is `outcome`. True if that is all it says.
  bool assume(StepId condition, bool outcome, Facts &facts) const;

  /// The facts that put `index` in [0, extent).
  Facts rangeFacts(StepId index, Extent extent) const;

  bool provesInRange(StepId index, Extent extent, const Facts &given) const;

  /// Whether each of `claims` follows, wherever the axes are.
  bool proves(const Facts &claims, const Facts &given) const;

  Shape extents; ///< of the axes

private:
  /// An end that is not known is null.
  struct Interval {
    std::optional<Extent> low, high;
  };

  LinearForm linearize(StepId number, ArrayRef<Tensor> inputs) const;
  bool isExact(StepId step) const;
  bool assumeWithin(StepId condition, bool outcome, Facts &facts) const;
  std::optional<Extent> lowest(const LinearForm &form, const Facts &facts, int chain) const;
  Interval intervalOf(StepId step, const Facts &facts) const;
  Interval intervalOfAtom(const Step &step, const Facts &facts) const;
  Interval intervalOfChoice(const Step &step, const Facts &facts) const;
  Interval intervalOfDivision(const Step &step, const Facts &facts) const;

  const std::vector<Step> &steps_;
  std::vector<LinearForm> forms_;
  mutable int64_t fuel_ = 0; ///< that the question at hand may still spend
};

} // namespace tenon::onnx
