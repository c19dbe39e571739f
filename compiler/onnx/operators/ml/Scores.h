// What the models of ai.onnx.ml share: how they take rows, and turn scores into their outputs.
#pragma once

#include "compiler/onnx/Node.h"

namespace tenon::onnx {

/// `x` as [rows, features]. A vector is one row.
Tensor asRows(const Tensor &x);

/// The list of floats `name`, or the tensor `name`_as_tensor that later versions have in its place.
SmallVector<double> realsOrTensor(const Node &node, StringRef name);

/// The list of floats `name` as a float32 constant of `shape`.
Tensor parameter(const Node &node, StringRef name, ArrayRef<Extent> shape);

/// Numbered as in TreeEnsemble.
enum class PostTransform { None, Softmax, Logistic, SoftmaxZero, Probit };

PostTransform postTransformOf(const Node &node);

/// Applies `transform` to each row of `scores`. As in ONNX Runtime, only a probit applies to a
/// single column.
Tensor transformed(const Tensor &scores, PostTransform transform);

/// A classifier's labels, from the attribute `integers`. Strings count as their positions.
Integers labelsOf(const Node &node, StringRef integers);

/// For each row of `scores`, the label of its first largest.
Tensor bestLabel(const Tensor &scores, ArrayRef<int64_t> labels);

/// For each row of the one column `scores`: the second label above `threshold`, else the first.
Tensor labelAbove(const Tensor &scores, double threshold, ArrayRef<int64_t> labels);

/// Two columns from the second class's one: the first is `total` less it.
Tensor withFirstClass(const Tensor &scores, double total);

} // namespace tenon::onnx
