// RUN: tenon-opt %s --target=opencl:gpu --split-input-file --pad-channels | FileCheck %s

// CHECK-LABEL: func @three_channels
// CHECK: %[[X:.*]] = tenon.map tables(%arg0 : tensor<1x3x5xf32>) -> tensor<1x4x5xf32>
// CHECK: %[[W:.*]] = tenon.constant
// CHECK-SAME{LITERAL}: [[[1.000000e+00, 2.000000e+00], [3.000000e+00, 4.000000e+00], [5.000000e+00, 6.000000e+00], [0.000000e+00, 0.000000e+00]]]
// CHECK: tenon.conv %[[X]], %[[W]]
func.func @three_channels(%x: tensor<1x3x5xf32>) -> tensor<1x1x4xf32> {
  %w = tenon.constant dense<[[[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]]> : tensor<1x3x2xf32>
  %y = tenon.conv %x, %w {strides = array<i64: 1>, dilations = array<i64: 1>,
      pads = array<i64: 0>, groups = 1} : (tensor<1x3x5xf32>, tensor<1x3x2xf32>) -> tensor<1x1x4xf32>
  return %y : tensor<1x1x4xf32>
}

// -----

// Half of the multiply-adds would be of zeros.
// CHECK-LABEL: func @two_channels
// CHECK-NOT: tenon.map
// CHECK: tenon.conv %arg0
func.func @two_channels(%x: tensor<1x2x5xf32>) -> tensor<1x1x4xf32> {
  %w = tenon.constant dense<[[[1.0, 2.0], [3.0, 4.0]]]> : tensor<1x2x2xf32>
  %y = tenon.conv %x, %w {strides = array<i64: 1>, dilations = array<i64: 1>,
      pads = array<i64: 0>, groups = 1} : (tensor<1x2x5xf32>, tensor<1x2x2xf32>) -> tensor<1x1x4xf32>
  return %y : tensor<1x1x4xf32>
}
