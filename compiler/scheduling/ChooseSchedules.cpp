#include "compiler/scheduling/ChooseSchedules.h"

#include "compiler/Pins.h"
#include "compiler/ScheduleSource.h"
#include "ir/Quantization.h"
#include "ir/builders/Decompose.h"
#include "ir/support/Invariant.h"
#include "ir/weights/Sparsity.h"
#include "schedules/Description.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tenon {
namespace {

void decomposeWhere(FuncOp function, function_ref<bool(Operation *)> isWanted) {
  for (Operation &op : llvm::make_early_inc_range(function.front())) {
    if (!isa<Fusible, AttentionOp, RangeOp>(op) || !isWanted(&op))
      continue;
    OpBuilder builder(&op);
    op.getResult(0).replaceAllUsesWith(decompose(builder, &op));
    eraseWithOperands(&op);
  }
}

/// Searches for each workload's default once, and remembers it by key.
class Defaults {
public:
  explicit Defaults(const Target &target) : target_(target) {}

  /// Null if no algorithm can compute `kernel`.
  std::optional<Choice> of(Operation *kernel) {
    // Weights that share a key differ a little in density, and each is judged by its own.
    if (sparsityOf(kernel))
      return chooseDefault({kernel, target_});
    auto [entry, isNew] = schedules_.try_emplace(keyOf(kernel));
    std::optional<Schedule> &known = entry->second;
    if (known)
      return choose({kernel, target_}, *known);
    if (!isNew)
      return std::nullopt;
    std::optional<Choice> choice = chooseDefault({kernel, target_});
    if (choice)
      known = choice->schedule;
    return choice;
  }

private:
  const Target &target_;
  llvm::StringMap<std::optional<Schedule>> schedules_;
};

Error setTunedChoice(Workload workload, const Schedule &schedule) {
  if (Error error = checkSchedule(workload, schedule).takeError())
    return error;
  Choice choice = choose(workload, schedule);
  choice.tuned = true;
  if (std::optional<Sparsity> sparsity = sparsityOf(workload.op))
    choice.reason = sparsity->forced ? "the block was asked for" : "measured fastest in tuning";
  setChoice(workload.op, choice);
  return Error::success();
}

/// Programs and maps with loops. `require_tuned` exempts them: release 0.1.0 could not tune them,
/// so its record files have nothing for them.
bool hasOwnLoops(Operation *kernel) {
  auto map = dyn_cast<MapOp>(kernel);
  return isa<ProgramOp>(kernel) || (map && !map.getBody().getOps<mlir::scf::ForOp>().empty());
}

} // namespace

Error chooseSchedules(FuncOp function, const Target &target, const CompileOptions &options,
                      ShouldStop shouldStop) {
  Defaults defaults(target);
  decomposeWhere(function, [&](Operation *op) {
    return !sparsityOf(op) && !shouldStop() && !defaults.of(op);
  });

  SmallVector<Operation *> untuned;
  for (Operation &op : function.front()) {
    if (!isKernel(&op))
      continue;
    if (shouldStop())
      break;
    Workload workload{&op, target};
    std::optional<Choice> choice = defaults.of(&op);
    if (!choice)
      return fail(Fault::Bug, "{0} has no legal schedule", describe(&op));
    Expected<std::optional<Choice>> pinned = findPinned(workload, choice->key, options);
    if (!pinned)
      return pinned.takeError();
    // The source of schedules may look at the default.
    setChoice(&op, pinned->value_or(*choice));
    if (*pinned)
      continue;
    auto found = options.schedules ? options.schedules->find(workload, choice->key) : std::nullopt;
    if (found) {
      if (Error error = setTunedChoice(workload, *found))
        return error;
    } else if (choice->schedule != plainSchedule() && !hasOwnLoops(&op)) {
      untuned.push_back(&op);
    }
  }
  if (!options.requireTuned || untuned.empty() ||
      (options.schedules && options.schedules->predates(untuned, target)))
    return Error::success();
  return badInput(
      "a tuned schedule is required, and {0} of the kernels have no record; the first is {1}",
      untuned.size(), choiceOf(untuned.front()).key);
}

void choosePlainLoops(FuncOp function, const Target &target) {
  decomposeWhere(function, [](Operation *) { return true; });
  for (Operation &op : function.front())
    if (isKernel(&op))
      setChoice(&op, choose({&op, target}, plainSchedule()));
}

Error scheduleCopies(FuncOp function, const Target &target, const CompileOptions &options) {
  Defaults defaults(target);
  for (MapOp map : function.getOps<MapOp>()) {
    if (!choiceOf(map).key.empty())
      continue;
    Choice choice = unwrap(defaults.of(map));
    Expected<std::optional<Choice>> pinned = findPinned({map, target}, choice.key, options);
    if (!pinned)
      return pinned.takeError();
    setChoice(map, pinned->value_or(choice));
  }
  return Error::success();
}

} // namespace tenon
