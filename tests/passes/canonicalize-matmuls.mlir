// RUN: tenon-opt --canonicalize-matmuls %s | FileCheck %s
// RUN: tenon-opt --canonicalize-products %s | FileCheck %s

// CHECK-LABEL: @strided_pointwise
// CHECK: tenon.slice %arg0 from [0, 0, 0, 0] by [1, 1, 2, 2]
// CHECK: tenon.matmul {{.*}} (tensor<9x4xf32>, tensor<4x8xf32>)
// CHECK-NOT: tenon.conv
func.func @strided_pointwise(%x: tensor<1x4x5x5xf32>) -> tensor<1x8x3x3xf32> {
  %w = tenon.constant dense<1.0> : tensor<8x4x1x1xf32>
  %y = tenon.conv %x, %w {strides = array<i64: 2, 2>, dilations = array<i64: 1, 1>,
      pads = array<i64: 0, 0>, groups = 1} : (tensor<1x4x5x5xf32>, tensor<8x4x1x1xf32>) -> tensor<1x8x3x3xf32>
  return %y : tensor<1x8x3x3xf32>
}

// CHECK-LABEL: @padded_pointwise_stays
// CHECK: tenon.conv
func.func @padded_pointwise_stays(%x: tensor<1x4x5x5xf32>) -> tensor<1x8x7x7xf32> {
  %w = tenon.constant dense<1.0> : tensor<8x4x1x1xf32>
  %y = tenon.conv %x, %w {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>,
      pads = array<i64: 1, 1>, groups = 1} : (tensor<1x4x5x5xf32>, tensor<8x4x1x1xf32>) -> tensor<1x8x7x7xf32>
  return %y : tensor<1x8x7x7xf32>
}

// CHECK-LABEL: @constant_on_the_left
// CHECK: tenon.matmul {{.*}} (tensor<5x3xf32>, tensor<3x2xf32>)
func.func @constant_on_the_left(%x: tensor<3x5xf32>) -> tensor<2x5xf32> {
  %w = tenon.constant dense<1.0> : tensor<2x3xf32>
  %y = tenon.matmul %w, %x : (tensor<2x3xf32>, tensor<3x5xf32>) -> tensor<2x5xf32>
  return %y : tensor<2x5xf32>
}
