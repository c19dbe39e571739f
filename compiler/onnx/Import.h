// Turns an ONNX model into a function of `tenon` ops.
#pragma once

#include "compiler/Options.h"
#include "ir/Ops.h"
#include "ir/support/Error.h"
#include "ir/support/Interruption.h"

namespace tenon {

/// One function, "main", for each entry of `options.dims`, or just one if there is none; each is
/// in a module of its own. Their constants may share the model's bytes.
///
/// Arguments and results carry the attributes in `port`, the function carries `nodesAttr`, and
/// each op is located at the name of its node.
Expected<std::vector<mlir::OwningOpRef<mlir::ModuleOp>>>
importOnnx(mlir::MLIRContext &context, const ModelSource &model, const ImportOptions &options,
           ShouldStop shouldStop = neverStop);

} // namespace tenon
