// RUN: tenon-opt --target=x86-64-v3 --choose-schedules --alter-layouts %s | FileCheck %s

// CHECK-LABEL: @channels_stay_innermost_until_the_output
// CHECK: tenon.conv {{.*}} tenon.layout = [#tenon.layout<[][16:1][4:64][4:16]>]
// CHECK: tenon.map {{.*}} tenon.layout = [#tenon.layout<[][16:1][4:64][4:16]>]
// CHECK: tenon.conv {{.*}} tenon.layout = [#tenon.layout<[][16:16][4:4][4:1]>]
// CHECK-NEXT: return
func.func @channels_stay_innermost_until_the_output(%x: tensor<1x16x4x4xf32>) -> tensor<1x16x4x4xf32> {
  %w = tenon.constant dense<1.0> : tensor<16x16x3x3xf32>
  %p = tenon.conv %x, %w {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>,
      pads = array<i64: 1, 1>, groups = 1} : (tensor<1x16x4x4xf32>, tensor<16x16x3x3xf32>) -> tensor<1x16x4x4xf32>
  %q = tenon.map ins(%p : tensor<1x16x4x4xf32>) -> tensor<1x16x4x4xf32> {
  ^bb0(%a: f32):
    %v = math.tanh %a : f32
    tenon.yield %v : f32
  }
  %y = tenon.conv %q, %w {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>,
      pads = array<i64: 1, 1>, groups = 1} : (tensor<1x16x4x4xf32>, tensor<16x16x3x3xf32>) -> tensor<1x16x4x4xf32>
  return %y : tensor<1x16x4x4xf32>
}

// CHECK-LABEL: @concat_is_written_in_place
// CHECK: tenon.layout = [#tenon.layout<[2:6][3:1]>]
// CHECK: math.exp
// CHECK: tenon.layout = [#tenon.layout<[2:6][3:1] offset 3>]
// CHECK: math.tanh
// CHECK-NOT: tenon.map
func.func @concat_is_written_in_place(%x: tensor<2x3xf32>) -> tensor<2x6xf32> {
  %p = tenon.map ins(%x : tensor<2x3xf32>) -> tensor<2x3xf32> {
  ^bb0(%a: f32):
    %v = math.exp %a : f32
    tenon.yield %v : f32
  }
  %q = tenon.map ins(%x : tensor<2x3xf32>) -> tensor<2x3xf32> {
  ^bb0(%a: f32):
    %v = math.tanh %a : f32
    tenon.yield %v : f32
  }
  %y = tenon.concat %p, %q along 1 : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x6xf32>
  return %y : tensor<2x6xf32>
}

// CHECK-LABEL: @a_reshape_that_no_layout_expresses_is_copied
// CHECK: tenon.transpose
// CHECK-NEXT: tenon.map
// CHECK: tenon.reshape
func.func @a_reshape_that_no_layout_expresses_is_copied(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %t = tenon.transpose %x [1, 0] : tensor<2x3xf32> -> tensor<3x2xf32>
  %r = tenon.reshape %t : tensor<3x2xf32> -> tensor<2x3xf32>
  %y = tenon.map ins(%r : tensor<2x3xf32>) -> tensor<2x3xf32> {
  ^bb0(%a: f32):
    %v = math.exp %a : f32
    tenon.yield %v : f32
  }
  return %y : tensor<2x3xf32>
}

// CHECK-LABEL: @an_input_that_is_an_output_twice
// CHECK-COUNT-2: tenon.map
func.func @an_input_that_is_an_output_twice(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  return %x, %x : tensor<4xf32>, tensor<4xf32>
}
