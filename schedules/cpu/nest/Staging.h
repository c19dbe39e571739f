// Copies the panels of a loop nest's inputs into scratch, where each step's vectors lie in a row.
#pragma once

#include "schedules/cpu/nest/NestPlan.h"
#include "schedules/nest/TileEmitter.h"

namespace tenon {

/// The part of an input that a tile reads, with the dimension of the vectors last.
struct InputPart {
  /// `input` holds the tensor of `access`, which `canStage`.
  static InputPart of(const Tiling &tiling, const Access &access, const Buffer &input,
                      const Box &box);

  Buffer buffer;
  Point start, size;
};

class Staging {
public:
  /// Reserves the scratch. An input that lies in panels already needs none.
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
