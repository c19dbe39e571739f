// An algorithm's knobs as a struct, and its conversion to and from the names that records have.
//
// The struct is a template over what each field holds, so that one declaration gives both a
// schedule (a number for each knob) and a search space (the values that each may take):
//
//   template <typename T>
//   struct MapKnobs {
//     T unroll; ///< vectors in the loop's body
//     T tasks;
//
//     void forEach(auto &&knob) {
//       knob("unroll", unroll);
//       knob("tiles", tasks);
//     }
//   };
//
// A name is part of the format of records, and so never changes. A knob that was added after a
// release is listed as `knob("name", field, Optional{})`: older records lack it.
#pragma once

#include "ir/Schedule.h"
#include "ir/support/Invariant.h"

namespace tenon {

/// Those worth trying, ascending. The numbers in between are legal too.
using KnobValues = std::vector<int64_t>;

/// Marks a knob that a schedule may leave out.
struct Optional {};

/// What such a knob then reads as, until its algorithm fills it in.
inline constexpr int64_t unsetKnob = -1;

/// For an algorithm that has nothing to choose.
template <typename>
struct NoKnobs {
  void forEach(auto &&) {}
};

struct Knob {
  std::string name;
  KnobValues values;
  bool isOptional = false;
};

template <template <typename> class KnobsOf>
std::vector<Knob> toKnobList(KnobsOf<KnobValues> space) {
  std::vector<Knob> knobs;
  space.forEach([&](StringRef name, KnobValues &values, auto... optional) {
    knobs.push_back({name.str(), std::move(values), sizeof...(optional) > 0});
  });
  invariant(knobs.size() == sizeof(space) / sizeof(KnobValues), "forEach lists every knob");
  return knobs;
}

template <typename Knobs>
Schedule toSchedule(StringRef algorithm, Knobs knobs) {
  Schedule schedule{algorithm.str(), {}};
  knobs.forEach(
      [&](StringRef name, int64_t value, auto...) { schedule.values.emplace(name, value); });
  return schedule;
}

template <typename Knobs>
Knobs fromSchedule(const Schedule &schedule) {
  Knobs knobs{};
  knobs.forEach([&](std::string_view name, int64_t &value, auto... optional) {
    auto found = schedule.values.find(name);
    bool isGiven = found != schedule.values.end();
    invariant(isGiven || sizeof...(optional) > 0, "the schedule has been checked");
    value = isGiven ? found->second : unsetKnob;
  });
  return knobs;
}

// A record serves an open extent whatever its bounds and its typical size, so a space must not
// depend on those.

/// 1, 2, 3, 4, 6, 8, 12, ..., `most`: values for a number of pieces. An open `most` counts as 64.
KnobValues countsUpTo(Extent most);

/// 1, 2, ..., `most`.
KnobValues allUpTo(Extent most);

/// 1, 2, ..., up to `limit`, and to `count` if that is fixed.
KnobValues allUpTo(Extent count, int64_t limit);

} // namespace tenon
