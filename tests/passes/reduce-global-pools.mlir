// RUN: tenon-opt --reduce-global-pools %s | FileCheck %s

// CHECK-LABEL: @whole_image
// CHECK: tenon.reduce sum %{{.*}} along 2 : (tensor<1x8x6xf32>) -> tensor<1x8x1xf32>
func.func @whole_image(%x: tensor<1x8x2x3xf32>) -> tensor<1x8x1x1xf32> {
  %y = tenon.pool sum %x {window = array<i64: 2, 3>, strides = array<i64: 1, 1>,
      dilations = array<i64: 1, 1>, pads = array<i64: 0, 0>}
      : (tensor<1x8x2x3xf32>) -> tensor<1x8x1x1xf32>
  return %y : tensor<1x8x1x1xf32>
}

// CHECK-LABEL: @padding_moves_the_window
// CHECK: tenon.pool
func.func @padding_moves_the_window(%x: tensor<1x8x2x3xf32>) -> tensor<1x8x1x1xf32> {
  %y = tenon.pool sum %x {window = array<i64: 2, 3>, strides = array<i64: 4, 4>,
      dilations = array<i64: 1, 1>, pads = array<i64: 1, 0>}
      : (tensor<1x8x2x3xf32>) -> tensor<1x8x1x1xf32>
  return %y : tensor<1x8x1x1xf32>
}
