// Emits the scalar body of a map, a program or an epilogue for a vector of positions at once.
#pragma once

#include "schedules/emit/Buffer.h"

namespace tenon {

/// What a body needs beyond its elements.
struct BodyContext {
  ArrayRef<Buffer> tables;
  Point point;
  Lanes lanes;
  function_ref<void(Expr)> check; ///< gets an i1 that is false if a check has failed
};

/// False if lanes could take different paths through `body`; it then needs a width of 1.
bool isVectorizable(Region &body);

/// How many scalar operations one position costs, with loops counted out.
int64_t operationsIn(Region &body);

/// Gives what the body yields, if anything. As in `elements`, a value that all lanes share may be
/// a scalar.
std::optional<Expr> emitBody(const Emitter &emitter, Region &body, ArrayRef<Expr> elements,
                             const BodyContext &context);

} // namespace tenon
