// The base of every algorithm. It converts between the `Schedule` that the rest of the compiler
// sees and the algorithm's own struct of knobs, so that no algorithm looks a knob up by its name.
#pragma once

#include "schedules/Algorithm.h"

namespace tenon {

/// An algorithm that fills in a `KernelType`: a CPU's `Kernel` or a GPU's `WorkGroup`.
template <typename KernelType>
class Generator : public Algorithm {
public:
  /// Expects layouts and packed weights.
  virtual void generate(KernelType &kernel, const Schedule &schedule) const = 0;
};

/// The one of `algorithms` that a checked schedule names.
template <typename KernelType>
const Generator<KernelType> *algorithmNamed(ArrayRef<const Generator<KernelType> *> algorithms,
                                            StringRef name) {
  auto found =
      llvm::find_if(algorithms, [&](const Algorithm *each) { return each->name() == name; });
  invariant(found != algorithms.end(), "the kernel's schedule is one of this device's");
  return *found;
}

template <template <typename> class KnobsOf, typename KernelType>
class TypedAlgorithm : public Generator<KernelType> {
public:
  using Knobs = KnobsOf<int64_t>;
  using Space = KnobsOf<KnobValues>;

  // What an algorithm defines, beside its name and where it applies.

  /// The values that each knob may take.
  virtual Space space(Workload workload) const = 0;
  /// What to use untuned.
  virtual Knobs defaultKnobs(Workload workload) const = 0;
  virtual Estimate estimate(Workload workload, const Knobs &knobs) const = 0;
  /// Emits the loop nest of one task. It must be right for any layouts.
  virtual void generate(KernelType &kernel, const Knobs &knobs) const = 0;

  /// Rules out combinations of knobs that are each in range.
  virtual Error check(Workload, const Knobs &) const { return Error::success(); }

  /// The layouts and the packing that the generator is fastest with.
  virtual LayoutPreferences preferences(Workload, const Knobs &) const { return {}; }

  /// Gives each `Optional` knob that is unset the value that goes with the others.
  virtual void fillOptional(Workload, Knobs &) const {}

  // The same, for a `Schedule`.

  std::vector<Knob> knobs(Workload workload) const final { return toKnobList(space(workload)); }
  Schedule defaultSchedule(Workload workload) const final {
    return toSchedule(this->name(), defaultKnobs(workload));
  }
  Schedule completed(Workload workload, const Schedule &schedule) const final {
    return toSchedule(this->name(), read(workload, schedule));
  }
  Error check(Workload workload, const Schedule &schedule) const final {
    return check(workload, read(workload, schedule));
  }
  Estimate estimate(Workload workload, const Schedule &schedule) const final {
    return estimate(workload, read(workload, schedule));
  }
  LayoutPreferences preferences(Workload workload, const Schedule &schedule) const final {
    return preferences(workload, read(workload, schedule));
  }
  void generate(KernelType &kernel, const Schedule &schedule) const final {
    generate(kernel, fromSchedule<Knobs>(schedule));
  }

protected:
  /// Keeps the legal knobs with the fewest estimated cycles among those that it is offered.
  class Cheapest {
  public:
    Cheapest(const TypedAlgorithm &algorithm, Workload workload)
        : algorithm_(algorithm), workload_(workload) {}

    void offer(Knobs knobs) {
      algorithm_.fillOptional(workload_, knobs);
      // If none is legal, `checkSchedule` says what is wrong with the first.
      if (!best_)
        best_ = knobs;
      if (llvm::errorToBool(algorithm_.check(workload_, knobs)))
        return;
      Estimate estimate = algorithm_.estimate(workload_, knobs);
      if (estimate.registers <= workload_.target.registers && estimate.unrolled <= mostUnrolled &&
          estimate.time.cycles() < cycles_) {
        best_ = knobs;
        cycles_ = estimate.time.cycles();
      }
    }

    Knobs best() const { return unwrap(best_); }

  private:
    const TypedAlgorithm &algorithm_;
    Workload workload_;
    std::optional<Knobs> best_;
    double cycles_ = HUGE_VAL;
  };

private:
  Knobs read(Workload workload, const Schedule &schedule) const {
    auto knobs = fromSchedule<Knobs>(schedule);
    fillOptional(workload, knobs);
    return knobs;
  }
};

} // namespace tenon
