// One way to compute a family of kernels: its space of schedules, its default, and what they cost.
// The default, the tuner and the tests all go through this.
#pragma once

#include "ir/Choices.h"
#include "ir/Target.h"

namespace tenon {

struct Knob {
  std::string name;
  std::vector<int64_t> values; ///< worth trying, ascending; those in between are legal too
};

/// What a schedule implies, worked out without generating it.
struct Estimate {
  double cycles = 0;         ///< from start to end, on the target's threads
  int64_t tiles = 1;         ///< pieces that threads can share
  int64_t registers = 0;     ///< vectors that are live in the hot loop
  int64_t unrolled = 0;      ///< vector operations in the hot loop's body
  double loadsPerStep = 0;   ///< loads for each multiply-add
  double usefulShare = 1;    ///< of the lanes computed, those that are neither tail nor stored zero
  int64_t innerBytes = 0;    ///< what the hot loop reuses, and so wants in L1
  int64_t outerBytes = 0;    ///< what one tile reuses, and so wants in L2
  int64_t streamedBytes = 0; ///< of weights, over all tiles
};

/// A kernel op, as it is before layouts are chosen, and the machine that it is for.
struct Workload {
  Operation *op;
  const Target &target;
};

class Algorithm {
public:
  virtual ~Algorithm() = default;

  /// The name of its schedules.
  virtual StringRef name() const = 0;
  virtual bool applies(Workload workload) const = 0;
  virtual std::vector<Knob> space(Workload workload) const = 0;
  virtual Schedule defaultSchedule(Workload workload) const = 0;

  /// Rules out combinations of knobs that are each in range. Use `checkSchedule`, which calls this.
  virtual Error check(Workload workload, const Schedule &schedule) const {
    return Error::success();
  }
  virtual Estimate estimate(Workload workload, const Schedule &schedule) const = 0;
  virtual Wishes wishes(Workload workload, const Schedule &schedule) const { return {}; }

  /// Whether it stores the weight as blocks, which its knobs "block_rows" and "block_columns" size.
  virtual bool isSparse() const { return false; }
};

/// Changes whenever a generator changes enough for its measurements to go stale.
inline constexpr int generatorVersion = 1;

/// Those that apply. With none, the op has to be decomposed.
SmallVector<const Algorithm *> algorithmsFor(Workload workload);

/// The algorithm of `schedule`, or an `IllegalSchedule` error that says what would be legal.
Expected<const Algorithm *> checkSchedule(Workload workload, const Schedule &schedule);

/// A legal `schedule`, with its key and wishes.
Choice choose(Workload workload, const Schedule &schedule);

/// The default that is predicted fastest, if any is legal.
std::optional<Choice> chooseDefault(Workload workload);

/// The schedule of a map or a program that is plain scalar loops: the oracle of the tests.
Schedule plainSchedule();

} // namespace tenon
