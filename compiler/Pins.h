// Schedules that the user has pinned. They come before records and defaults.
#pragma once

#include "compiler/Options.h"
#include "schedules/Algorithm.h"

#include <set>

namespace tenon {

/// The pinned choice for the kernel with `key`, if there is one. Of a node's several kernels, a pin
/// takes those that its algorithm can compute.
Expected<std::optional<Choice>> findPinned(Workload workload, StringRef key,
                                           const CompileOptions &options);

/// Finds the pins that take no kernel in any of a model's variants.
class PinCheck {
public:
  explicit PinCheck(const CompileOptions &options) : pins_(options.pinnedSchedules) {}

  /// Notes the kernels of `function`, and of those that it calls. It has to see each before its
  /// weight is packed, and may be called again for the copies between layouts.
  void add(FuncOp function, const Target &target);

  Error check() const;

private:
  Error refuseUnknown(StringRef name) const;

  using Names = std::set<std::string>;

  const std::map<std::string, std::string> &pins_;
  std::map<std::string, Names> algorithmsByKey_, algorithmsByNode_;
};

} // namespace tenon
