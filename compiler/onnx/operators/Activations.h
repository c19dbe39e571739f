// Activations that other operators name in an attribute.
#pragma once

#include "compiler/onnx/tensors/Tensor.h"

namespace tenon::onnx {

/// An elementwise function with up to two parameters, which ONNX calls alpha and beta.
struct Activation {
  StringRef name;
  Expr (*formula)(Expr x, double alpha, double beta);
  int parameters = 0;
  double alpha = 0, beta = 0;

  /// With its default parameters. The case of `name` does not matter.
  static Activation named(StringRef name);

  Tensor operator()(const Tensor &x) const;
};

} // namespace tenon::onnx
