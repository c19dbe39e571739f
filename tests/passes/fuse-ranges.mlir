// RUN: tenon-opt %s --split-input-file --target=x86-64-v3 --fuse-ranges | FileCheck %s

// CHECK-LABEL: @transposed_product
// CHECK: %[[Y:.*]] = tenon.matmul
// CHECK-NEXT: %[[PARTS:.*]] = tenon.partial_ranges %[[Y]]
// CHECK-NEXT: %[[FLAT:.*]] = tenon.reshape %[[PARTS]]
// CHECK-NEXT: tenon.range %[[FLAT]]
// CHECK-NEXT: return
func.func @transposed_product(%x: tensor<4x4xf32>) -> tensor<2xf32> {
  %y = tenon.matmul %x, %x : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  %t = tenon.transpose %y [1, 0] : tensor<4x4xf32> -> tensor<4x4xf32>
  %rows = tenon.range %t : (tensor<4x4xf32>) -> tensor<4x2xf32>
  %flat = tenon.reshape %rows : tensor<4x2xf32> -> tensor<8xf32>
  %r = tenon.range %flat : (tensor<8xf32>) -> tensor<2xf32>
  return %r : tensor<2xf32>
}

// -----

// The kernel stores more than the range is of.
// CHECK-LABEL: @slice
// CHECK-NOT: partial_ranges
func.func @slice(%x: tensor<4x4xf32>) -> tensor<2xf32> {
  %y = tenon.matmul %x, %x : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  %s = tenon.slice %y from [0, 0] by [1, 1] : tensor<4x4xf32> -> tensor<3x4xf32>
  %rows = tenon.range %s : (tensor<3x4xf32>) -> tensor<3x2xf32>
  %flat = tenon.reshape %rows : tensor<3x2xf32> -> tensor<6xf32>
  %r = tenon.range %flat : (tensor<6xf32>) -> tensor<2xf32>
  return %r : tensor<2xf32>
}

// -----

// CHECK-LABEL: @ranges_of_rows
// CHECK-NOT: partial_ranges
func.func @ranges_of_rows(%x: tensor<4x4xf32>) -> tensor<2x2xf32> {
  %y = tenon.matmul %x, %x : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  %rows = tenon.range %y : (tensor<4x4xf32>) -> tensor<4x2xf32>
  %pairs = tenon.reshape %rows : tensor<4x2xf32> -> tensor<2x4xf32>
  %r = tenon.range %pairs : (tensor<2x4xf32>) -> tensor<2x2xf32>
  return %r : tensor<2x2xf32>
}
