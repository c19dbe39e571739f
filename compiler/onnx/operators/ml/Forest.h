// Decision trees, and the kernel that evaluates many of them.
#pragma once

#include "compiler/onnx/tensors/Tensor.h"

namespace tenon::onnx {

/// How a split compares a feature with its value. Numbered as in TreeEnsemble.
enum class Comparison { AtMost, Below, AtLeast, Above, Equal, NotEqual, Member };

struct Vote {
  int64_t target;
  double weight;
};

/// A split, or a leaf if it has no comparison.
struct TreeNode {
  std::optional<Comparison> comparison;
  int64_t feature = 0;
  SmallVector<double, 1> values; ///< one, but for `Member`
  bool nanIsTrue = false;
  size_t ifTrue = 0, ifFalse = 0;
  SmallVector<Vote, 1> votes;
};

/// Nodes are named by their positions, and may be shared.
struct Forest {
  std::vector<TreeNode> nodes;
  std::vector<size_t> roots;
  int64_t targets = 1;
  Combiner combiner = Combiner::Sum;
};

/// [rows, targets], of the type of the floats `x` [rows, features]: the votes of the leaves that
/// each row reaches, joined in the order of the trees. A target that gets none is 0.
Tensor evaluate(const Forest &forest, const Tensor &x);

} // namespace tenon::onnx
