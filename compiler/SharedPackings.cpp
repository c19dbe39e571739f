#include "compiler/SharedPackings.h"

#include "compiler/Describe.h"
#include "ir/Attributes.h"

#include "llvm/Support/xxhash.h"

namespace tenon {
namespace {

/// Equal for kernels that read the same weight in the same way, in any variant. Null for a kernel
/// that has no weight.
std::optional<std::string> weightOf(Operation *kernel) {
  if (!isa<MatmulOp, ConvOp>(kernel))
    return std::nullopt;
  std::optional<ConstantView> view = viewConstant(kernel->getOperand(1));
  if (!view)
    return std::nullopt;
  ConstantView root = unwrap(viewConstant(rootOf(kernel->getOperand(1))));
  StringRef bytes(root.data, root.layout.footprint().fixed() * root.elementBytes);
  return llvm::formatv("{0} {1} {2}", kernel->getName().getStringRef(), llvm::xxh3_64bits(bytes),
                       view->layout.str());
}

/// A local search among one algorithm's schedules with a given packing.
class Search {
public:
  Search(Workload workload, mlir::Attribute packing) : workload_(workload), packing_(packing) {}

  /// Starts at the algorithm's default, and at `earlier`, which has the packing at another size.
  void tryAlgorithm(const Algorithm &algorithm, const Schedule &earlier) {
    std::vector<Knob> knobs = algorithm.knobs(workload_);
    Schedule preferred = algorithm.completed(workload_, algorithm.defaultSchedule(workload_));
    descend(algorithm, knobs, preferred, preferred);
    if (earlier.name != algorithm.name())
      return;
    Schedule clamped = preferred;
    for (const Knob &knob : knobs)
      if (auto given = earlier.values.find(knob.name); given != earlier.values.end())
        clamped.values[knob.name] =
            std::clamp(given->second, knob.values.front(), knob.values.back());
    descend(algorithm, knobs, clamped, preferred);
  }

  std::optional<Schedule> best;

private:
  /// Infinite for a schedule that is illegal, or has another packing.
  double cyclesOf(const Algorithm &algorithm, const Schedule &schedule) const {
    if (!llvm::expectedToOptional(checkSchedule(workload_, schedule)))
      return HUGE_VAL;
    std::optional<Packing> packing = algorithm.preferences(workload_, schedule).packing;
    if ((packing ? toAttribute(workload_.op->getContext(), *packing) : nullptr) != packing_)
      return HUGE_VAL;
    return algorithm.estimate(workload_, schedule).time.cycles();
  }

  /// Changes one knob at a time while that gains. Estimates are rough, and defaults know what they
  /// leave out, so each knob that differs from `preferred` counts as a little slower.
  void descend(const Algorithm &algorithm, ArrayRef<Knob> knobs, Schedule schedule,
               const Schedule &preferred) {
    constexpr double perDifference = 1.03;
    auto costOf = [&](const Schedule &candidate) {
      auto differences = llvm::count_if(candidate.values, [&](const auto &knob) {
        return llvm::count(preferred.values, knob) == 0;
      });
      return cyclesOf(algorithm, candidate) * std::pow(perDifference, differences);
    };
    double cost = costOf(schedule);
    for (bool gains = true; std::exchange(gains, false);) {
      for (const Knob &knob : knobs) {
        Schedule candidate = schedule;
        KnobValues values = knob.values;
        if (auto given = preferred.values.find(knob.name); given != preferred.values.end())
          values.push_back(given->second);
        for (int64_t value : values) {
          candidate.values[knob.name] = value;
          if (double tried = costOf(candidate); tried < cost) {
            std::tie(schedule, cost) = std::pair(candidate, tried);
            gains = true;
          }
        }
      }
    }
    if (cost < cost_)
      std::tie(best, cost_) = std::pair(schedule, cost);
  }

  Workload workload_;
  mlir::Attribute packing_;
  double cost_ = HUGE_VAL;
};

} // namespace

void SharedPackings::adopt(Operation *kernel, ArrayRef<Use> uses) {
  Workload workload{kernel, target_};
  for (const Use &use : uses) {
    std::string key = choiceOf(kernel).key;
    if (use.packing)
      llvm::raw_string_ostream(key) << use.packing;
    auto [known, isNew] = schedules_.try_emplace(key);
    if (isNew) {
      Search search(workload, use.packing);
      for (const Algorithm *algorithm : algorithmsFor(workload))
        search.tryAlgorithm(*algorithm, use.schedule);
      known->second = search.best;
    }
    if (const std::optional<Schedule> &schedule = known->second) {
      Choice choice = choose(workload, *schedule);
      if (sparsityOf(kernel))
        choice.reason = "it is stored as the module's other sizes read it";
      setChoice(kernel, choice);
      return;
    }
  }
}

void SharedPackings::share(FuncOp function, ShouldStop shouldStop) {
  SmallVector<std::pair<std::string, Use>> added;
  for (Operation *kernel : kernelsOf(function)) {
    std::optional<std::string> weight = weightOf(kernel);
    if (!weight)
      continue;
    if (shouldStop())
      return;
    SmallVector<Use, 1> uses = uses_.lookup(*weight);
    auto isShared = [&] {
      return llvm::any_of(
          uses, [&](const Use &use) { return use.packing == kernel->getAttr(packingAttr); });
    };
    if (!isShared() && !choiceOf(kernel).tuned)
      adopt(kernel, uses);
    if (!isShared())
      added.push_back({*weight, {kernel->getAttr(packingAttr), choiceOf(kernel).schedule}});
  }
  for (auto &[weight, use] : added)
    uses_[weight].push_back(std::move(use));
}

} // namespace tenon
