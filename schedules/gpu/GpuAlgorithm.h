// The base of every algorithm for GPUs. Its legality, its estimate and its default all follow from
// the `Work` of a schedule.
#pragma once

#include "schedules/gpu/Algorithms.h"
#include "schedules/gpu/Launches.h"
#include "schedules/gpu/Work.h"

namespace tenon::gpu {

template <template <typename> class KnobsOf>
class GpuAlgorithm : public TypedAlgorithm<KnobsOf, WorkGroup> {
public:
  using Knobs = KnobsOf<int64_t>;
  using Space = KnobsOf<KnobValues>;

  virtual Work work(Workload workload, const Knobs &knobs) const = 0;

  /// The subset of the space that is searched for the default schedule.
  virtual Space defaultSpace(Workload workload) const { return this->space(workload); }

  Error check(Workload workload, const Knobs &knobs) const final {
    return checkLimits(work(workload, knobs), gpuOf(workload),
                       [&] { return toSchedule(this->name(), knobs); });
  }

  Estimate estimate(Workload workload, const Knobs &knobs) const final {
    return estimateOf(work(workload, knobs), workload.target);
  }

  /// The cheapest of all the combinations in `defaultSpace`.
  Knobs defaultKnobs(Workload workload) const final {
    std::vector<Knob> space = toKnobList(defaultSpace(workload));
    auto counts = llvm::map_to_vector(space, [](const Knob &it) { return std::ssize(it.values); });
    typename TypedAlgorithm<KnobsOf, WorkGroup>::Cheapest cheapest(*this, workload);
    for (int64_t combination = 0, all = llvm::product_of(counts); combination < all;
         ++combination) {
      // `combination` is a mixed-radix number with a digit for each knob, the first knob highest.
      Knobs knobs{};
      int64_t place = all;
      knobs.forEach([&, next = space.begin()](StringRef, int64_t &value, auto...) mutable {
        const KnobValues &values = (next++)->values;
        place /= std::ssize(values);
        value = values[combination / place % std::ssize(values)];
      });
      cheapest.offer(knobs);
    }
    return cheapest.best();
  }
};

/// Narrows the values of a knob to `wanted` alone, or to its largest value if that is smaller.
inline void restrictTo(KnobValues &values, int64_t wanted) {
  values = {std::min(wanted, values.back())};
}

/// Sets an `Optional` knob to 1 if the schedule leaves it out, as one from an older record does.
inline void defaultToOne(int64_t &knob) { knob = knob == unsetKnob ? 1 : knob; }

/// 1, 2, 4, ..., up to `most`, or to the first that covers a fixed `count`.
inline KnobValues powersOfTwoFor(Extent count, int64_t most) {
  KnobValues powers{1};
  while (powers.back() < (count.isOpen() ? most : minimum(count, most)))
    powers.push_back(2 * powers.back());
  return powers;
}

/// Vector widths that divide `extent`.
inline KnobValues widthsFor(Extent extent) {
  return powersOfTwoFor(widthFor(extent), widestVector);
}

/// The work-group sizes to try for a kernel whose work-items are independent: 32, 64, ...
inline KnobValues groupSizes(Workload workload) {
  KnobValues sizes{std::min<int64_t>(32, gpuOf(workload).mostItems)};
  while (2 * sizes.back() <= gpuOf(workload).mostItems)
    sizes.push_back(2 * sizes.back());
  return sizes;
}

} // namespace tenon::gpu
