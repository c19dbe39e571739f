#include "compiler/Pins.h"

#include "compiler/Steps.h"
#include "schedules/Description.h"

#include "llvm/ADT/StringExtras.h"

namespace tenon {
namespace {

constexpr size_t mostNamesListed = 12;

Error refuse(StringRef name, const std::string &cause) {
  return badInput("cannot pin the schedule of '{0}': {1}", name, cause);
}

bool isPacked(Value weight) {
  return llvm::isa_and_nonnull<PackedOp, BsrOp>(weight.getDefiningOp());
}

/// Nothing if the pin's algorithm cannot compute the kernel.
Expected<std::optional<Choice>> applyPin(Workload workload, StringRef pin) {
  Expected<Schedule> schedule = Schedule::parse(pin);
  if (!schedule)
    return schedule.takeError();
  SmallVector<const Algorithm *> algorithms = algorithmsFor(workload);
  auto *named = llvm::find_if(algorithms, [&](auto *it) { return it->name() == schedule->name; });
  if (named == algorithms.end())
    return std::nullopt;
  schedule->values.merge((*named)->defaultSchedule(workload).values);
  if (Error error = checkSchedule(workload, *schedule).takeError())
    return error;
  Choice choice = choose(workload, *schedule);
  choice.pinned = true;
  if (sparsityOf(workload.op))
    choice.reason = "the schedule is pinned";
  return choice;
}

} // namespace

Expected<std::optional<Choice>> findPinned(Workload workload, StringRef key,
                                           const CompileOptions &options) {
  SmallVector<StringRef> names = nodesOf(workload.op->getLoc());
  names.push_back(key);
  std::optional<Choice> found;
  StringRef foundName;
  for (const auto &[name, pin] : options.pinnedSchedules) {
    if (!llvm::is_contained(names, name))
      continue;
    Expected<std::optional<Choice>> choice = applyPin(workload, pin);
    if (!choice)
      return refuse(name, toString(choice.takeError()));
    if (!*choice)
      continue;
    if (found && found->schedule != (*choice)->schedule)
      return refuse(name, "it shares a kernel with '" + foundName.str() + "', whose pin differs");
    found = *choice;
    foundName = name;
  }
  return found;
}

void PinCheck::add(FuncOp function, const Target &target) {
  if (pins_.empty())
    return;
  for (Operation *kernel : kernelsOf(function)) {
    if (llvm::any_of(kernel->getOperands(), isPacked))
      continue;
    Names &ofKey = algorithmsByKey_[keyOf(kernel)];
    for (const Algorithm *algorithm : algorithmsFor({kernel, target}))
      ofKey.emplace(algorithm->name());
    for (StringRef node : nodesOf(kernel->getLoc()))
      algorithmsByNode_[node.str()].insert(ofKey.begin(), ofKey.end());
  }
}

Error PinCheck::check() const {
  for (const auto &[name, pin] : pins_) {
    const auto &known = algorithmsByKey_.contains(name) ? algorithmsByKey_ : algorithmsByNode_;
    auto found = known.find(name);
    if (found == known.end())
      return refuseUnknown(name);
    Expected<Schedule> schedule = Schedule::parse(pin);
    if (!schedule)
      return refuse(name, toString(schedule.takeError()));
    if (!found->second.contains(schedule->name))
      return refuse(name, llvm::formatv("the algorithm '{0}' cannot compute it; these can: {1}",
                                        schedule->name, llvm::join(found->second, ", ")));
  }
  return Error::success();
}

Error PinCheck::refuseUnknown(StringRef name) const {
  std::multimap<unsigned, StringRef> byDistance;
  for (StringRef node : llvm::make_first_range(algorithmsByNode_))
    byDistance.emplace(node.edit_distance(name), node);
  auto nearest = llvm::to_vector(llvm::make_second_range(byDistance));
  nearest.truncate(std::min(nearest.size(), mostNamesListed));
  return refuse(name, llvm::formatv("it is neither a kernel nor a node that one computes; those "
                                    "nodes {0} '{1}'",
                                    nearest.size() < byDistance.size() ? "include" : "are",
                                    llvm::join(nearest, "', '")));
}

} // namespace tenon
