// Copies the panels of a loop nest's inputs into scratch, where each step's vectors lie in a row.
#pragma once

#include "schedules/cpu/nest/NestPlan.h"
#include "schedules/nest/TileEmitter.h"

namespace tenon {

class Staging {
public:
  /// Reserves the scratch.
  Staging(Kernel &kernel, const NestPlan &plan);

  /// Copies what the tiles in `box` read, and gives the inputs to read. A copy takes the indices of
  /// its tensor.
  SmallVector<Buffer, 4> inputsFor(const Box &box) const;

private:
  const Kernel &kernel_;
  const NestPlan &plan_;
  std::map<size_t, Buffer> panels_; ///< by input
};

} // namespace tenon
