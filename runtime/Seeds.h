// Where the random numbers of runs start.
#pragma once

#include "runtime/system/Fork.h"

#include <array>
#include <optional>
#include <random>

namespace tenon::runtime {

/// What a program that draws random numbers takes as its last input: a seed, and a run's number.
using Seed = std::array<uint64_t, 2>;

/// Gives each run other numbers. Any thread may use it.
class Seeds {
public:
  /// Without a seed, each process picks its own, the child of a fork too.
  explicit Seeds(std::optional<uint64_t> seed) : chosen(seed) {}

  uint64_t seed() { return chosen ? *chosen : picked.get().value; }
  Seed next() { return {seed(), runs++}; }

private:
  struct Picked {
    Picked() {
      std::random_device entropy;
      value = std::uniform_int_distribution<uint64_t>()(entropy);
    }
    uint64_t value;
  };

  const std::optional<uint64_t> chosen;
  PerProcess<Picked> picked;
  std::atomic<uint64_t> runs = 0;
};

} // namespace tenon::runtime
