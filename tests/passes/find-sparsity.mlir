// RUN: tenon-opt --find-sparsity %s | FileCheck %s

// CHECK-LABEL: @pairs_of_features
// CHECK: tenon.sparsity = #tenon.sparsity<"w", blocks [1x1 = 4, 2x1 = 2, 3x1 = 3, 4x1 = 2]>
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
