// Emits the scalar body of a map, a program or an epilogue for a vector of positions at once.
#pragma once

#include "schedules/emit/Buffer.h"

namespace tenon {

/// One iteration of a body's outer loop, for a caller that runs that loop itself.
struct Iteration {
  Index number;
  ArrayRef<Buffer> carried; ///< for each value that the loop carries, room for a vector of it
};

/// What a body needs beyond its elements.
struct BodyContext {
  ArrayRef<Buffer> tables;
  Point point;
  Lanes lanes;
  function_ref<void(Expr)> check; ///< gets an i1 that is false if a check has failed
  /// For one position at a time: how many iterations of a parallel loop make a vector.
  int64_t loopWidth = 1;
  std::optional<Iteration> iteration = std::nullopt;
};

/// False if, along some dimension, lanes could take different paths through the body of a map.
bool isVectorizable(Region &body);

/// The counts below stop here, so that their products do not overflow.
inline constexpr int64_t mostCounted = int64_t{1} << 30;

/// How often `op` runs its regions: a guess for a loop whose bounds are not constant.
int64_t tripsOf(Operation &op);

/// How many scalar operations `op` takes, apart from its regions.
int64_t operationsOf(Operation &op);

/// How many scalar operations one position costs, with loops counted out.
int64_t operationsIn(Region &body);

/// Gives what the body yields, if anything. As in `elements`, a value that all lanes share may be
/// a scalar. The lanes must all take one path through the body.
std::optional<Expr> emitBody(const Emitter &emitter, Region &body, ArrayRef<Expr> elements,
                             const BodyContext &context);

} // namespace tenon
