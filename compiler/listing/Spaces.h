// The algorithms and knobs that each kernel could have had, for the manifest's listings.
#pragma once

#include "compiler/Manifest.h"
#include "ir/target/Target.h"

#include "llvm/ADT/StringMap.h"

namespace tenon {

/// A space is that of a kernel whose weight is not yet packed, so it has to be noted before that.
class Spaces {
public:
  /// Notes the spaces of the kernels that have a choice, in `function` and those that it calls.
  Spaces(FuncOp function, const Target &target);

  /// Without its loops. It is empty for a kernel that had no choice then, unless that is a copy.
  manifest::Listing listingOf(Operation *kernel);

private:
  void note(Operation *kernel);

  const Target &target_;
  llvm::StringMap<manifest::Listing> listings_; ///< by key and algorithm
};

} // namespace tenon
