// RUN: tenon-opt --fuse-epilogues %s | FileCheck %s

// CHECK-LABEL: @residual_across_a_transpose
// CHECK-NEXT: %[[R:.*]] = tenon.transpose %arg2
// CHECK-NEXT: tenon.matmul %arg0, %arg1 with(%[[R]])
// CHECK: arith.addf
// CHECK-NOT: tenon.map
func.func @residual_across_a_transpose(%x: tensor<2x4xf32>, %w: tensor<4x3xf32>, %r: tensor<3x2xf32>) -> tensor<3x2xf32> {
  %p = tenon.matmul %x, %w : (tensor<2x4xf32>, tensor<4x3xf32>) -> tensor<2x3xf32>
  %t = tenon.transpose %p [1, 0] : tensor<2x3xf32> -> tensor<3x2xf32>
  %y = tenon.map ins(%t, %r : tensor<3x2xf32>, tensor<3x2xf32>) -> tensor<3x2xf32> {
  ^bb0(%a: f32, %b: f32):
    %v = arith.addf %a, %b : f32
    tenon.yield %v : f32
  }
  return %y : tensor<3x2xf32>
}

// CHECK-LABEL: @product_is_an_output_too
// CHECK-NOT: with(
// CHECK: tenon.map
func.func @product_is_an_output_too(%x: tensor<2x4xf32>, %w: tensor<4x3xf32>, %r: tensor<3x2xf32>) -> (tensor<3x2xf32>, tensor<2x3xf32>) {
  %p = tenon.matmul %x, %w : (tensor<2x4xf32>, tensor<4x3xf32>) -> tensor<2x3xf32>
  %t = tenon.transpose %p [1, 0] : tensor<2x3xf32> -> tensor<3x2xf32>
  %y = tenon.map ins(%t, %r : tensor<3x2xf32>, tensor<3x2xf32>) -> tensor<3x2xf32> {
  ^bb0(%a: f32, %b: f32):
    %v = arith.addf %a, %b : f32
    tenon.yield %v : f32
  }
  return %y, %p : tensor<3x2xf32>, tensor<2x3xf32>
}
