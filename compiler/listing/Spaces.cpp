#include "compiler/listing/Spaces.h"

#include "compiler/Steps.h"
#include "schedules/Algorithm.h"

namespace tenon {
namespace {

std::string identify(const Choice &choice) { return choice.key + " " + choice.schedule.name; }

} // namespace

Spaces::Spaces(FuncOp function, const Target &target) : target_(target) {
  for (Operation *kernel : kernelsOf(function))
    if (!choiceOf(kernel).key.empty())
      note(kernel);
}

manifest::Listing Spaces::listingOf(Operation *kernel) {
  if (isa<MapOp>(kernel))
    note(kernel);
  return listings_.lookup(identify(choiceOf(kernel)));
}

void Spaces::note(Operation *kernel) {
  Choice choice = choiceOf(kernel);
  auto [entry, isNew] = listings_.try_emplace(identify(choice));
  if (!isNew)
    return;
  Workload workload{kernel, target_};
  for (const Algorithm *algorithm : algorithmsFor(workload)) {
    entry->second.algorithms.push_back(algorithm->name().str());
    if (algorithm->name() == choice.schedule.name)
      for (Knob &knob : algorithm->knobs(workload))
        entry->second.knobs[knob.name] = std::move(knob.values);
  }
}

} // namespace tenon
