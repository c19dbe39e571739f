// The algorithms and knobs that each kernel could have had, for the manifest's listings.
#pragma once

#include "compiler/manifest/Manifest.h"
#include "ir/target/Target.h"

#include "llvm/ADT/StringMap.h"

namespace tenon {

/// Algorithms only apply to a kernel whose weight is not packed yet. So this is constructed before
/// `pack-weights`, and asked after it.
class Spaces {
public:
  /// Notes the spaces of the kernels that have a choice, in `function` and those that it calls.
  Spaces(FuncOp function, const Target &target);

  /// The listing of `kernel`, with its loops left empty. Of the kernels that had no schedule at
  /// construction, only maps get one: those are the copies that layout assignment inserts.
  manifest::Listing listingOf(Operation *kernel);

private:
  void note(Operation *kernel);

  const Target &target_;
  llvm::StringMap<manifest::Listing> listings_; ///< by key and algorithm
};

} // namespace tenon
