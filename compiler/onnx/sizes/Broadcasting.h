// Broadcasting open extents, any of which may turn out to be 1.
#pragma once

#include "compiler/onnx/tensors/Tensor.h"

namespace tenon::onnx {

/// What `a` and `b` broadcast to, if they do. It does not depend on the order or the grouping in
/// which several extents are broadcast together.
Extent commonExtent(const Graph &graph, Extent a, Extent b);

/// The extents that `common` is the `commonExtent` of, which may be only itself.
Shape broadcastParts(Extent common);

bool mayBeOne(Extent extent);

} // namespace tenon::onnx
