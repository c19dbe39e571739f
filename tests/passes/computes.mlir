// RUN: tenon-opt --factor-computes --match-computes --pad-computes %s | FileCheck %s

// CHECK-LABEL: @matmul
// CHECK: %[[B:.*]] = tenon.transpose %arg1 [1, 0]
// CHECK: tenon.matmul %arg0, %[[B]]
// CHECK-NOT: tenon.compute
func.func @matmul(%a: tensor<2x8xf32>, %b: tensor<4x8xf32>) -> tensor<2x4xf32> {
  %y = tenon.compute sum over [8] ins(%a, %b) at [0, 0, 0, 0]
      by [1, 0, 0,  0, 0, 1,  0, 1, 0,  0, 0, 1] fills [unit, unit]
      : (tensor<2x8xf32>, tensor<4x8xf32>) -> tensor<2x4xf32> {
  ^bb0(%x: f32, %w: f32):
    %term = arith.mulf %x, %w : f32
    tenon.yield %term : f32
  }
  return %y : tensor<2x4xf32>
}

// The same indices, but a maximum.
// CHECK-LABEL: @max_product
// CHECK-NOT: tenon.matmul
// CHECK: tenon.compute max over [8] ins(%arg0, %arg1)
func.func @max_product(%a: tensor<2x8xf32>, %b: tensor<4x8xf32>) -> tensor<2x4xf32> {
  %y = tenon.compute max over [8] ins(%a, %b) at [0, 0, 0, 0]
      by [1, 0, 0,  0, 0, 1,  0, 1, 0,  0, 0, 1] fills [unit, unit]
      : (tensor<2x8xf32>, tensor<4x8xf32>) -> tensor<2x4xf32> {
  ^bb0(%x: f32, %w: f32):
    %term = arith.mulf %x, %w : f32
    tenon.yield %term : f32
  }
  return %y : tensor<2x4xf32>
}

// CHECK-LABEL: @exponentials_come_first
// CHECK: %[[POWERS:.*]] = tenon.map ins(%arg0 : tensor<2x8xf32>)
// CHECK: math.exp
// CHECK: tenon.matmul %[[POWERS]], %arg1
func.func @exponentials_come_first(%a: tensor<2x8xf32>, %b: tensor<8x4xf32>) -> tensor<2x4xf32> {
  %y = tenon.compute sum over [8] ins(%a, %b) at [0, 0, 0, 0]
      by [1, 0, 0,  0, 0, 1,  0, 0, 1,  0, 1, 0] fills [unit, unit]
      : (tensor<2x8xf32>, tensor<8x4xf32>) -> tensor<2x4xf32> {
  ^bb0(%x: f32, %w: f32):
    %power = math.exp %x : f32
    %term = arith.mulf %power, %w : f32
    tenon.yield %term : f32
  }
  return %y : tensor<2x4xf32>
}

// A pool would skip what lies outside, and here that is 1.
// CHECK-LABEL: @padded_with_ones
// CHECK-NOT: tenon.pool
// CHECK: %[[PADDED:.*]] = tenon.concat %{{.*}}, %arg0, %{{.*}} along 0 {{.*}} -> tensor<10xf32>
// CHECK: tenon.compute max over [3] ins(%[[PADDED]]) at [0] by [1, 1] fills [unit]
func.func @padded_with_ones(%x: tensor<8xf32>) -> tensor<8xf32> {
  %y = tenon.compute max over [3] ins(%x) at [-1] by [1, 1] fills [1.0 : f32]
      : (tensor<8xf32>) -> tensor<8xf32> {
  ^bb0(%element: f32):
    tenon.yield %element : f32
  }
  return %y : tensor<8xf32>
}
