// RUN: tenon-opt --threads=2 --tile-and-fuse-rows %s | FileCheck %s
// RUN: tenon-opt --threads=2 --band-rows %s | FileCheck %s

// Only the first band meets the padding, and the second starts a row before the first ends.

// CHECK-LABEL: @wide_image
// CHECK: tenon.slice %arg0 from [0, 0, 0, 0] {{.*}} -> tensor<1x2x14x128xf32>
// CHECK: tenon.pool {{.*}} pads = array<i64: 1, 1>{{.*}} -> tensor<1x64x7x64xf32>
// CHECK: tenon.slice %arg0 from [0, 0, 13, 0] {{.*}} -> tensor<1x2x15x128xf32>
// CHECK: tenon.pool {{.*}} pads = array<i64: 0, 1>{{.*}} -> tensor<1x64x7x64xf32>
// CHECK: tenon.concat {{.*}} along 2 {{.*}} -> tensor<1x64x64x64xf32>
func.func @wide_image(%x: tensor<1x2x128x128xf32>) -> tensor<1x64x64x64xf32> {
  %w = tenon.constant dense<1.0> : tensor<64x2x1x1xf32>
  %c = tenon.conv %x, %w {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>,
      pads = array<i64: 0, 0>, groups = 1}
      : (tensor<1x2x128x128xf32>, tensor<64x2x1x1xf32>) -> tensor<1x64x128x128xf32>
  %p = tenon.pool max %c {window = array<i64: 3, 3>, strides = array<i64: 2, 2>,
      dilations = array<i64: 1, 1>, pads = array<i64: 1, 1>}
      : (tensor<1x64x128x128xf32>) -> tensor<1x64x64x64xf32>
  return %p : tensor<1x64x64x64xf32>
}

// CHECK-LABEL: @costly_to_repeat
// CHECK-NOT: tenon.concat
func.func @costly_to_repeat(%x: tensor<1x256x128x128xf32>) -> tensor<1x64x64x64xf32> {
  %w = tenon.constant dense<1.0> : tensor<64x256x1x1xf32>
  %c = tenon.conv %x, %w {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>,
      pads = array<i64: 0, 0>, groups = 1}
      : (tensor<1x256x128x128xf32>, tensor<64x256x1x1xf32>) -> tensor<1x64x128x128xf32>
  %p = tenon.pool max %c {window = array<i64: 3, 3>, strides = array<i64: 2, 2>,
      dilations = array<i64: 1, 1>, pads = array<i64: 1, 1>}
      : (tensor<1x64x128x128xf32>) -> tensor<1x64x64x64xf32>
  return %p : tensor<1x64x64x64xf32>
}
