// One way to compute a family of kernels: its space of schedules, its default, and what they cost.
// The default, the tuner and the tests all go through this. An algorithm itself derives from
// TypedAlgorithm.h, which documents the functions that it defines.
#pragma once

#include "ir/Choices.h"
#include "ir/target/Target.h"
#include "ir/weights/Sparsity.h"
#include "schedules/Knobs.h"
#include "schedules/model/Estimate.h"

namespace tenon {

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

  /// Whether it stores the weight in blocks, whose shape `blockOf` reads from its schedule.
  virtual bool isSparse() const { return false; }

  /// Whether it is for products of 8-bit operands, which no other algorithm is offered.
  virtual bool isForBytes() const { return false; }

  virtual std::vector<Knob> knobs(Workload workload) const = 0;
  virtual Schedule defaultSchedule(Workload workload) const = 0;

  /// `schedule` with the optional knobs that it leaves out, as one from an older record does.
  virtual Schedule completed(Workload workload, const Schedule &schedule) const = 0;

  /// Only a part of legality: use `checkSchedule`, which calls this.
  virtual Error check(Workload workload, const Schedule &schedule) const = 0;
  virtual Estimate estimate(Workload workload, const Schedule &schedule) const = 0;
  virtual LayoutPreferences preferences(Workload workload, const Schedule &schedule) const = 0;
};

/// Past this many operations, a hot loop leaves the instruction cache and LLVM takes seconds.
inline constexpr int64_t mostUnrolled = 4096;

/// Changes whenever a generator changes enough for its measurements to go stale.
inline constexpr int generatorVersion = 1;

/// Whether the user has ruled out `algorithm`. "winograd" also stands for "winograd_int16".
bool isDisabled(StringRef algorithm, const Target &target);

/// Those that apply. With none, the op has to be decomposed.
SmallVector<const Algorithm *> algorithmsFor(Workload workload);

/// The algorithm of `schedule`, or an `IllegalSchedule` error that says what would be legal.
Expected<const Algorithm *> checkSchedule(Workload workload, const Schedule &schedule);

/// A legal `schedule`, with its key and layout preferences.
Choice choose(Workload workload, const Schedule &schedule);

/// The default that is predicted fastest, if any is legal.
std::optional<Choice> chooseDefault(Workload workload);

/// Of a schedule of a sparse algorithm.
BlockShape blockOf(const Schedule &sparse);

/// The schedule of a map or a program that is plain scalar loops: the oracle of the tests.
Schedule plainSchedule();

} // namespace tenon
