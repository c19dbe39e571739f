// RUN: tenon-opt --hoist-slices %s | FileCheck %s

// CHECK-LABEL: @last_row
// CHECK: tenon.slice %arg0 from [0, 4, 0]
// CHECK: tenon.normalize {{.*}} along 1 {{.*}} -> tensor<2x8xf32>
// CHECK: tenon.matmul {{.*}} -> tensor<2x3xf32>
// CHECK-NOT: tenon.slice
func.func @last_row(%x: tensor<2x5x8xf32>, %w: tensor<8x3xf32>) -> tensor<2x1x3xf32> {
  %n = tenon.normalize %x along 2 {epsilon = 0.1 : f32, centered = false} : (tensor<2x5x8xf32>) -> tensor<2x5x8xf32>
  %rows = tenon.reshape %n : tensor<2x5x8xf32> -> tensor<10x8xf32>
  %p = tenon.matmul %rows, %w : (tensor<10x8xf32>, tensor<8x3xf32>) -> tensor<10x3xf32>
  %all = tenon.reshape %p : tensor<10x3xf32> -> tensor<2x5x3xf32>
  %y = tenon.slice %all from [0, 4, 0] by [1, 1, 1] : tensor<2x5x3xf32> -> tensor<2x1x3xf32>
  return %y : tensor<2x1x3xf32>
}

// CHECK-LABEL: @another_user
// CHECK: tenon.normalize {{.*}} -> tensor<5x8xf32>
// CHECK: tenon.matmul {{.*}} -> tensor<1x3xf32>
func.func @another_user(%x: tensor<5x8xf32>, %w: tensor<8x3xf32>) -> (tensor<1x3xf32>, tensor<5x8xf32>) {
  %n = tenon.normalize %x along 1 {epsilon = 0.1 : f32, centered = false} : (tensor<5x8xf32>) -> tensor<5x8xf32>
  %p = tenon.matmul %n, %w : (tensor<5x8xf32>, tensor<8x3xf32>) -> tensor<5x3xf32>
  %y = tenon.slice %p from [4, 0] by [1, 1] : tensor<5x3xf32> -> tensor<1x3xf32>
  return %y, %n : tensor<1x3xf32>, tensor<5x8xf32>
}

// CHECK-LABEL: @across_rows
// CHECK-NEXT: tenon.normalize {{.*}} -> tensor<5x8xf32>
// CHECK-NEXT: tenon.slice
func.func @across_rows(%x: tensor<5x8xf32>) -> tensor<1x8xf32> {
  %n = tenon.normalize %x along 0 {epsilon = 0.1 : f32, centered = false} : (tensor<5x8xf32>) -> tensor<5x8xf32>
  %y = tenon.slice %n from [4, 0] by [1, 1] : tensor<5x8xf32> -> tensor<1x8xf32>
  return %y : tensor<1x8xf32>
}
