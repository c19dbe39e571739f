// RUN: tenon-opt --fold-constants %s | FileCheck %s --check-prefix=FOLDED
// RUN: tenon-opt --widen-weights %s | FileCheck %s
// RUN: tenon-opt --lower-half-floats --lower-quantization %s | FileCheck %s --check-prefix=LOWERED

// FOLDED-COUNT-2: tenon.dequantize
// LOWERED-NOT: {{dequantize|xf16}}

// CHECK-LABEL: @bytes
// CHECK: {tenon.widened_from = i8} dense<{{\[\[}}0.000000e+00, 1.000000e+00], [2.000000e+00, 3.000000e+00]]>
// CHECK: tenon.matmul
// CHECK: arith.mulf
func.func @bytes(%x: tensor<3x2xf32>) -> tensor<3x2xf32> {
  %z = tenon.constant dense<1> : tensor<1x1xi32>
  %s = tenon.constant dense<[[2.0, 4.0]]> : tensor<1x2xf32>
  %q = tenon.constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi8>
  %w = tenon.dequantize %q scale %s zero %z
      : (tensor<2x2xi8>, tensor<1x2xf32>, tensor<1x1xi32>) -> tensor<2x2xf32>
  %y = tenon.matmul %x, %w : (tensor<3x2xf32>, tensor<2x2xf32>) -> tensor<3x2xf32>
  return %y : tensor<3x2xf32>
}

// CHECK-LABEL: @halves
// CHECK: {tenon.widened_from = f16} dense<{{\[\[}}1.500000e+00, 2.000000e+00]]>
func.func @halves(%x: tensor<3x1xf32>) -> tensor<3x2xf32> {
  %h = tenon.constant dense<[[1.5, 2.0]]> : tensor<1x2xf16>
  %w = tenon.dequantize %h : (tensor<1x2xf16>) -> tensor<1x2xf32>
  %y = tenon.matmul %x, %w : (tensor<3x1xf32>, tensor<1x2xf32>) -> tensor<3x2xf32>
  return %y : tensor<3x2xf32>
}
