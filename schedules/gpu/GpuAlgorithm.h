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

  /// The part of the space in which to look for the default.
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
      // Its number has a digit for each knob, and the first is the most significant.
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

/// Leaves a knob just the value `wanted`, or its largest if that is less.
inline void pin(KnobValues &values, int64_t wanted) { values = {std::min(wanted, values.back())}; }

/// For an `Optional` knob that counts something of which older schedules had one.
inline void fillWithOne(int64_t &knob) { knob = knob == unsetKnob ? 1 : knob; }

/// 1, 2, 4, ..., up to `most`, or to the first that covers a fixed `count`.
inline KnobValues powersFor(Extent count, int64_t most) {
  KnobValues powers{1};
  while (powers.back() < (count.isOpen() ? most : minimum(count, most)))
    powers.push_back(2 * powers.back());
  return powers;
}

/// Vector widths that divide `extent`.
inline KnobValues widthsFor(Extent extent) { return powersFor(widthFor(extent), widestVector); }

/// Numbers of work-items for a group that has no shape of its own.
inline KnobValues groupSizes(Workload workload) {
  KnobValues sizes{std::min<int64_t>(32, gpuOf(workload).mostItems)};
  while (2 * sizes.back() <= gpuOf(workload).mostItems)
    sizes.push_back(2 * sizes.back());
  return sizes;
}

} // namespace tenon::gpu
