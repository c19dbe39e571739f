// RUN: tenon-opt --find-sparsity %s | FileCheck %s

// CHECK-LABEL: @pairs_of_features
// CHECK: blocks = [array<i64: 1, 1, 4>, array<i64: 2, 1, 2>, array<i64: 3, 1, 3>, array<i64: 4, 1, 2>], weight = "w"
func.func @pairs_of_features(%x: tensor<8x3xf32>) -> tensor<8x4xf32> {
  %w = tenon.constant {name = "w"} dense<[[1.0, 2.0, 0.0, 0.0], [0.0, 0.0, 0.0, 0.0], [0.0, 0.0, 3.0, 4.0]]> : tensor<3x4xf32>
  %y = tenon.matmul %x, %w : (tensor<8x3xf32>, tensor<3x4xf32>) -> tensor<8x4xf32>
  return %y : tensor<8x4xf32>
}

// CHECK-LABEL: @dense
// CHECK-NOT: tenon.sparsity
func.func @dense(%x: tensor<8x3xf32>) -> tensor<8x4xf32> {
  %w = tenon.constant {name = "w"} dense<1.0> : tensor<3x4xf32>
  %y = tenon.matmul %x, %w : (tensor<8x3xf32>, tensor<3x4xf32>) -> tensor<8x4xf32>
  return %y : tensor<8x4xf32>
}
