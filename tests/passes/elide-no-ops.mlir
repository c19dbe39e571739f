// RUN: tenon-opt --elide-no-ops %s | FileCheck %s

// CHECK-LABEL: @views_that_cancel
// CHECK-NEXT: return %arg0
func.func @views_that_cancel(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %t = tenon.transpose %x [1, 0] : tensor<2x3xf32> -> tensor<3x2xf32>
  %u = tenon.transpose %t [1, 0] : tensor<3x2xf32> -> tensor<2x3xf32>
  %r = tenon.reshape %u : tensor<2x3xf32> -> tensor<6xf32>
  %y = tenon.reshape %r : tensor<6xf32> -> tensor<2x3xf32>
  return %y : tensor<2x3xf32>
}

// CHECK-LABEL: @square_transpose_stays
// CHECK-NEXT: tenon.transpose
func.func @square_transpose_stays(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %y = tenon.transpose %x [1, 0] : tensor<2x2xf32> -> tensor<2x2xf32>
  return %y : tensor<2x2xf32>
}

// CHECK-LABEL: @times_one
// CHECK-NEXT: return %arg0
func.func @times_one(%x: tensor<4xf32>) -> tensor<4xf32> {
  %one = tenon.constant dense<1.0> : tensor<4xf32>
  %y = tenon.map ins(%x, %one : tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32> {
  ^bb0(%a: f32, %b: f32):
    %v = arith.mulf %a, %b : f32
    tenon.yield %v : f32
  }
  return %y : tensor<4xf32>
}

// CHECK-LABEL: @scalar_moves_into_the_body
// CHECK-NEXT: tenon.map ins(%arg0 : tensor<4xf32>)
// CHECK: arith.constant 3.0
func.func @scalar_moves_into_the_body(%x: tensor<4xf32>) -> tensor<4xf32> {
  %k1 = tenon.constant dense<3.0> : tensor<1xf32>
  %k4 = tenon.broadcast %k1 : tensor<1xf32> -> tensor<4xf32>
  %y = tenon.map ins(%x, %k4 : tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32> {
  ^bb0(%a: f32, %b: f32):
    %v = arith.mulf %a, %b : f32
    tenon.yield %v : f32
  }
  return %y : tensor<4xf32>
}
