// What a measurement was made for and on, which decides where it may be used.
#pragma once

#include "schedules/Algorithm.h"

namespace tenon::autotune {

/// What the code was compiled for. A record never applies to another platform.
struct Platform {
  std::string arch, device, features;

  static Platform of(const Target &target);
  bool operator==(const Platform &) const = default;
};

/// The CPU or the OpenCL device that ran the code. The first release's records name none.
struct Hardware {
  std::string name;
  std::string driver; ///< empty for a CPU

  bool isKnown() const { return !name.empty(); }
  /// A description may have just a part of the name that a driver gives. All match an empty one.
  bool isNamed(StringRef device) const { return StringRef(name).contains_insensitive(device); }
  std::string str() const;
  auto operator<=>(const Hardware &) const = default;
};

/// Gives the hardware that will run a target's code, which may be unknown.
using HardwareLookup = std::function<Hardware(const Target &)>;

/// What else bears on a time. A record from other conditions is used if there is none nearer.
struct Conditions {
  Hardware hardware;
  int64_t threads = 1, generator = 0;
  /// Those that could compute the kernel, and that the user turned off, with commas between.
  /// Without them the default is another schedule, so ratios to it do not compare.
  std::string disabledAlgorithms;

  static Conditions of(Workload workload, const Hardware &hardware);
  /// For a choice of the graph.
  static Conditions of(const Target &target, const Hardware &hardware);

  /// These conditions, with `own` as their hardware if they name none.
  Conditions assuming(const Hardware &own) const;

  auto operator<=>(const Conditions &) const = default;
};

/// Whether `first` is more like `wanted` than `second` is. The hardware counts most.
bool isNearer(const Conditions &first, const Conditions &second, const Conditions &wanted);

/// Such as "tuned for 4 threads, not 1". Empty if there is nothing that the user should know.
std::string describeDifference(const Conditions &measured, const Conditions &wanted);
std::string describeDifference(const Platform &measured, const Platform &wanted);

} // namespace tenon::autotune
