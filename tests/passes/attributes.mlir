// Every attribute prints as it is written, and survives bytecode.
// RUN: tenon-opt --verify-roundtrip %s | FileCheck %s

// CHECK-LABEL: @on_a_function
// CHECK-SAME: {tenon.layout = #tenon.layout<[4:24, 8:1][3:8]>}
// CHECK-SAME: {tenon.layout = #tenon.layout<>}
// CHECK-SAME: {tenon.layout = #tenon.layout<[][3:1] offset 3>}
func.func private @on_a_function(
    tensor<32x3xf32> {tenon.layout = #tenon.layout<[4:24, 8:1][3:8]>},
    tensor<f32> {tenon.layout = #tenon.layout<>})
    -> (tensor<1x3xf32> {tenon.layout = #tenon.layout<[][3:1] offset 3>})

// CHECK-LABEL: @on_matmuls
// CHECK-NEXT: tenon.packing = #tenon.panel_packing<width = 8, groups = 1, storage = i8, bias = -5>
// CHECK-SAME: tenon.place = [#tenon.place<arena 64>]
// CHECK-SAME: tenon.preferences = #tenon.layout_preferences<result = <[4:4][4:1]>, input = <[4:1][4:4]>, or_vectors_of = 8>
// CHECK-SAME: tenon.schedule = #tenon.schedule<tiled, rows = 6, vectors = 2>
// CHECK-NEXT: tenon.packing = #tenon.bsr_packing<rows = 2, columns = 1, depth = 4, span = 4, parts = 2>
// CHECK-SAME: tenon.place = [#tenon.place<output 0>]
// CHECK-SAME: tenon.sparsity = #tenon.sparsity<"a \22w\22", forced blocks [2x1 = 3]>
func.func @on_matmuls(%x: tensor<4x4xf32>) -> tensor<4x4xf32> attributes {tenon.arena_bytes = 128} {
  %p = tenon.matmul %x, %x {
    tenon.packing = #tenon.panel_packing<width = 8, groups = 1, storage = i8, bias = -5>,
    tenon.place = [#tenon.place<arena 64>],
    tenon.preferences =
        #tenon.layout_preferences<result = <[4:4][4:1]>, input = <[4:1][4:4]>, or_vectors_of = 8>,
    tenon.schedule = #tenon.schedule<tiled, vectors = 2, rows = 6>
  } : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  %y = tenon.matmul %p, %x {
    tenon.packing = #tenon.bsr_packing<rows = 2, columns = 1, depth = 4, span = 4, parts = 2>,
    tenon.place = [#tenon.place<output 0>],
    tenon.sparsity = #tenon.sparsity<"a \"w\"", forced blocks [2x1 = 3]>
  } : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  return %y : tensor<4x4xf32>
}

// CHECK-LABEL: @on_a_convolution
// CHECK-NEXT: tenon.packing = #tenon.winograd_packing<width = 16, tile = 4>
func.func @on_a_convolution(%x: tensor<1x1x3x3xf32>) {
  %y = tenon.conv %x, %x {
    strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>, pads = array<i64: 0, 0>, groups = 1,
    tenon.packing = #tenon.winograd_packing<width = 16, tile = 4>
  } : (tensor<1x1x3x3xf32>, tensor<1x1x3x3xf32>) -> tensor<1x1x1x1xf32>
  return
}
