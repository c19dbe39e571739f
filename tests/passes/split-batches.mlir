// RUN: tenon-opt --threads=2 --split-batches %s | FileCheck %s

// CHECK-LABEL: @large_images
// CHECK: %[[X0:.*]] = tenon.slice %arg0 from [0, 0, 0, 0]
// CHECK: tenon.pool max %[[X0]] {{.*}} -> tensor<1x8x200x200xf32>
// CHECK: tenon.reshape {{.*}} -> tensor<8x40000xf32>
// CHECK: %[[Y0:.*]] = tenon.softmax
// CHECK: tenon.slice %arg0 from [1, 0, 0, 0]
// CHECK: %[[Y1:.*]] = tenon.softmax
// CHECK: %[[Y:.*]] = tenon.concat %[[Y0]], %[[Y1]] along 0
// CHECK: tenon.softmax %[[Y]] along 0
func.func @large_images(%x: tensor<2x8x200x200xf32>) -> tensor<16x40000xf32> {
  %p = tenon.pool max %x {window = array<i64: 3, 3>, strides = array<i64: 1, 1>,
      dilations = array<i64: 1, 1>, pads = array<i64: 1, 1>}
      : (tensor<2x8x200x200xf32>) -> tensor<2x8x200x200xf32>
  %r = tenon.reshape %p : tensor<2x8x200x200xf32> -> tensor<16x40000xf32>
  %within = tenon.softmax %r along 1 : (tensor<16x40000xf32>) -> tensor<16x40000xf32>
  %across = tenon.softmax %within along 0 : (tensor<16x40000xf32>) -> tensor<16x40000xf32>
  return %across : tensor<16x40000xf32>
}

// CHECK-LABEL: @small_images
// CHECK-NOT: tenon.concat
func.func @small_images(%x: tensor<2x8x20x20xf32>) -> tensor<2x8x20x20xf32> {
  %p = tenon.pool max %x {window = array<i64: 3, 3>, strides = array<i64: 1, 1>,
      dilations = array<i64: 1, 1>, pads = array<i64: 1, 1>}
      : (tensor<2x8x20x20xf32>) -> tensor<2x8x20x20xf32>
  %y = tenon.softmax %p along 1 : (tensor<2x8x20x20xf32>) -> tensor<2x8x20x20xf32>
  return %y : tensor<2x8x20x20xf32>
}
