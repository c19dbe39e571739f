// Where the tiles of a loop nest wait between the sections of a long reduction.
#pragma once

#include "schedules/cpu/nest/NestPlan.h"
#include "schedules/nest/TileEmitter.h"

namespace tenon {

class PartialResults {
public:
  /// Reserves scratch for all the tiles that share a panel.
  PartialResults(Kernel &kernel, const NestPlan &plan);

  /// `rows` of `section`, combined with what the sections before it have saved.
  TileRows resume(const Box &section, TileRows rows) const;

  void save(const Box &section, const TileRows &rows) const;

private:
  /// The scratch, under the indices of the result.
  Buffer bufferFor(const Box &section) const;

  const Kernel &kernel_;
  const NestPlan &plan_;
  Buffer scratch_;
};

} // namespace tenon
