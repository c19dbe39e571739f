// RUN: tenon-opt --fuse-maps %s | FileCheck %s

// CHECK-LABEL: @diamond_across_a_view
// CHECK: tenon.reshape %arg0
// CHECK-NEXT: tenon.map
// CHECK: math.exp
// CHECK-NEXT: math.tanh
// CHECK-NEXT: arith.mulf
// CHECK-NOT: tenon.map
func.func @diamond_across_a_view(%x: tensor<6xf32>) -> tensor<2x3xf32> {
  %e = tenon.map ins(%x : tensor<6xf32>) -> tensor<6xf32> {
  ^bb0(%a: f32):
    %v = math.exp %a : f32
    tenon.yield %v : f32
  }
  %r = tenon.reshape %e : tensor<6xf32> -> tensor<2x3xf32>
  %t = tenon.map ins(%r : tensor<2x3xf32>) -> tensor<2x3xf32> {
  ^bb0(%a: f32):
    %v = math.tanh %a : f32
    tenon.yield %v : f32
  }
  %y = tenon.map ins(%r, %t : tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32> {
  ^bb0(%a: f32, %b: f32):
    %v = arith.mulf %a, %b : f32
    tenon.yield %v : f32
  }
  return %y : tensor<2x3xf32>
}

// CHECK-LABEL: @an_output_is_kept
// CHECK-COUNT-2: tenon.map
func.func @an_output_is_kept(%x: tensor<6xf32>) -> (tensor<6xf32>, tensor<6xf32>) {
  %e = tenon.map ins(%x : tensor<6xf32>) -> tensor<6xf32> {
  ^bb0(%a: f32):
    %v = math.exp %a : f32
    tenon.yield %v : f32
  }
  %y = tenon.map ins(%e : tensor<6xf32>) -> tensor<6xf32> {
  ^bb0(%a: f32):
    %v = math.tanh %a : f32
    tenon.yield %v : f32
  }
  return %e, %y : tensor<6xf32>, tensor<6xf32>
}

// CHECK-LABEL: @work_is_not_repeated_under_a_broadcast
// CHECK: math.exp
// CHECK: tenon.broadcast
// CHECK: math.tanh
func.func @work_is_not_repeated_under_a_broadcast(%x: tensor<1xf32>) -> tensor<6xf32> {
  %e = tenon.map ins(%x : tensor<1xf32>) -> tensor<1xf32> {
  ^bb0(%a: f32):
    %v = math.exp %a : f32
    tenon.yield %v : f32
  }
  %r = tenon.broadcast %e : tensor<1xf32> -> tensor<6xf32>
  %y = tenon.map ins(%r : tensor<6xf32>) -> tensor<6xf32> {
  ^bb0(%a: f32):
    %v = math.tanh %a : f32
    tenon.yield %v : f32
  }
  return %y : tensor<6xf32>
}
