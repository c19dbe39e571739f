#include "compiler/scheduling/SharedPackings.h"

#include "compiler/Steps.h"
#include "ir/Attributes.h"

#include "llvm/Support/xxhash.h"

namespace tenon {
namespace {

/// Equal for kernels that read the same weight in the same way, in any variant. Null for a kernel
/// that has no weight.
std::optional<std::string> weightKeyOf(Operation *kernel) {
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

/// Equal for packings that store the same values in the same order. How a sparse weight is shared
/// out among tasks changes only its small array of starts.
mlir::Attribute packingKeyOf(std::optional<Packing> packing, mlir::MLIRContext *context) {
  if (!packing)
    return nullptr;
  if (auto *bsr = std::get_if<BsrPacking>(&*packing)) {
    bsr->span = bsr->rows;
    bsr->parts = 1;
  }
  return toAttribute(context, *packing);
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
    if (packingKeyOf(packing, workload_.op->getContext()) != packing_)
      return HUGE_VAL;
    return algorithm.estimate(workload_, schedule).time.cycles();
  }

  /// Coordinate descent: changes one knob at a time while the estimate falls. The default,
  /// `preferred`, allows for effects that estimates miss, so each knob that differs is penalised.
  void descend(const Algorithm &algorithm, ArrayRef<Knob> knobs, Schedule schedule,
               const Schedule &preferred) {
    constexpr double penaltyPerKnob = 1.03;
    auto costOf = [&](const Schedule &candidate) {
      auto differences = llvm::count_if(candidate.values, [&](const auto &knob) {
        return llvm::count(preferred.values, knob) == 0;
      });
      return cyclesOf(algorithm, candidate) * std::pow(penaltyPerKnob, differences);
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

SharedPackings::Candidate SharedPackings::wantedBy(Operation *kernel) {
  Choice choice = choiceOf(kernel);
  return {packingKeyOf(choice.preferences.packing, kernel->getContext()), choice.schedule};
}

std::optional<Schedule> SharedPackings::adapted(Operation *kernel, const Candidate &candidate) {
  Choice choice = choiceOf(kernel);
  if (wantedBy(kernel).packing == candidate.packing)
    return choice.schedule;
  if (choice.tuned || choice.pinned)
    return std::nullopt;
  std::string key = choice.key;
  if (candidate.packing)
    llvm::raw_string_ostream(key) << candidate.packing;
  auto [known, isNew] = schedules_.try_emplace(key);
  if (isNew) {
    Workload workload{kernel, target_};
    Search search(workload, candidate.packing);
    for (const Algorithm *algorithm : algorithmsFor(workload))
      search.tryAlgorithm(*algorithm, candidate.schedule);
    known->second = search.best;
  }
  return known->second;
}

double SharedPackings::slowdownOf(Operation *kernel, const Candidate &candidate) {
  // The slowdown that is charged if the kernel cannot use the packing, and needs a second copy.
  constexpr double ownCopyPenalty = 3;
  std::optional<Schedule> schedule = adapted(kernel, candidate);
  if (!schedule)
    return ownCopyPenalty;
  Workload workload{kernel, target_};
  auto cyclesOf = [&](const Schedule &each) {
    return unwrap(checkSchedule(workload, each))->estimate(workload, each).time.cycles();
  };
  // The default allows for effects that estimates miss, so no other schedule counts as faster.
  return std::max(1.0, cyclesOf(*schedule) / cyclesOf(choiceOf(kernel).schedule));
}

SmallVector<SharedPackings::Candidate>
SharedPackings::candidatesFor(ArrayRef<Operation *> kernels) {
  SmallVector<Candidate> candidates = llvm::map_to_vector(kernels, wantedBy);
  auto servesAll = [&](const Candidate &candidate) {
    return llvm::all_of(kernels,
                        [&](Operation *kernel) { return adapted(kernel, candidate).has_value(); });
  };
  // If a weight is dense at one size and sparse at another, a third packing may suit both best.
  bool isSparse = sparsityOf(kernels.front()).has_value();
  if (!isSparse && llvm::any_of(candidates, servesAll))
    return candidates;
  for (Operation *kernel : kernels) {
    Workload workload{kernel, target_};
    for (const Algorithm *algorithm : algorithmsFor(workload)) {
      Schedule schedule = algorithm->defaultSchedule(workload);
      if (llvm::expectedToOptional(checkSchedule(workload, schedule)))
        candidates.push_back(
            {packingKeyOf(algorithm->preferences(workload, schedule).packing, kernel->getContext()),
             schedule});
    }
  }
  return candidates;
}

void SharedPackings::decide(ArrayRef<FuncOp> functions, ShouldStop shouldStop) {
  std::map<std::string, SmallVector<Operation *>> readers;
  for (FuncOp function : functions)
    for (Operation *kernel : kernelsOf(function))
      if (std::optional<std::string> weight = weightKeyOf(kernel))
        readers[*weight].push_back(kernel);

  for (const auto &[weight, kernels] : readers) {
    if (shouldStop())
      return;
    double least = HUGE_VAL;
    llvm::SmallDenseSet<mlir::Attribute> tried;
    for (const Candidate &candidate : candidatesFor(kernels)) {
      if (!tried.insert(candidate.packing).second)
        continue;
      double slowdowns = 0;
      for (Operation *kernel : kernels)
        slowdowns += slowdownOf(kernel, candidate);
      if (slowdowns < least)
        std::tie(decided_[weight], least) = std::pair(candidate, slowdowns);
    }
  }
}

void SharedPackings::apply(FuncOp function, ShouldStop shouldStop) {
  for (Operation *kernel : kernelsOf(function)) {
    std::optional<std::string> weight = weightKeyOf(kernel);
    if (!weight)
      continue;
    if (shouldStop())
      return;
    const Candidate &shared = decided_.try_emplace(*weight, wantedBy(kernel)).first->second;
    std::optional<Schedule> schedule = adapted(kernel, shared);
    if (!schedule || schedule == choiceOf(kernel).schedule)
      continue;
    Choice choice = choose({kernel, target_}, *schedule);
    if (sparsityOf(kernel))
      choice.reason = "it is stored as the module's other sizes read it";
    setChoice(kernel, choice);
  }
}

} // namespace tenon
