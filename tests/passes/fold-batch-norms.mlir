// RUN: tenon-opt --fold-batch-norms %s | FileCheck %s

// CHECK-LABEL: @shift_then_scale
// CHECK: dense<{{\[\[}}1.000000e+01, 2.000000e+02], [3.000000e+01, 4.000000e+02]]>
// CHECK: tenon.matmul
// CHECK: dense<{{\[\[}}1.000000e+02, 1.000000e+04]]>
// CHECK-NOT: arith.mulf
func.func @shift_then_scale(%x: tensor<3x2xf32>) -> tensor<3x2xf32> {
  %w = tenon.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %s1 = tenon.constant dense<[[10.0, 100.0]]> : tensor<1x2xf32>
  %s = tenon.broadcast %s1 : tensor<1x2xf32> -> tensor<3x2xf32>
  %p = tenon.matmul %x, %w : (tensor<3x2xf32>, tensor<2x2xf32>) -> tensor<3x2xf32>
  %q = tenon.map ins(%p, %s : tensor<3x2xf32>, tensor<3x2xf32>) -> tensor<3x2xf32> {
  ^bb0(%a: f32, %b: f32):
    %v = arith.addf %a, %b : f32
    tenon.yield %v : f32
  }
  %y = tenon.map ins(%q, %s : tensor<3x2xf32>, tensor<3x2xf32>) -> tensor<3x2xf32> {
  ^bb0(%a: f32, %b: f32):
    %v = arith.mulf %a, %b : f32
    tenon.yield %v : f32
  }
  return %y : tensor<3x2xf32>
}

// CHECK-LABEL: @not_across_an_activation
// CHECK: math.tanh
// CHECK: arith.mulf
func.func @not_across_an_activation(%x: tensor<3x2xf32>) -> tensor<3x2xf32> {
  %w = tenon.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %s1 = tenon.constant dense<[[10.0, 100.0]]> : tensor<1x2xf32>
  %s = tenon.broadcast %s1 : tensor<1x2xf32> -> tensor<3x2xf32>
  %p = tenon.matmul %x, %w : (tensor<3x2xf32>, tensor<2x2xf32>) -> tensor<3x2xf32>
  %q = tenon.map ins(%p : tensor<3x2xf32>) -> tensor<3x2xf32> {
  ^bb0(%a: f32):
    %v = math.tanh %a : f32
    tenon.yield %v : f32
  }
  %y = tenon.map ins(%q, %s : tensor<3x2xf32>, tensor<3x2xf32>) -> tensor<3x2xf32> {
  ^bb0(%a: f32, %b: f32):
    %v = arith.mulf %a, %b : f32
    tenon.yield %v : f32
  }
  return %y : tensor<3x2xf32>
}

// CHECK-LABEL: @shared_weight_keeps_its_values
// CHECK: %[[W:.*]] = tenon.constant dense<{{\[\[}}1.000000e+00, 2.000000e+00]
// CHECK: return %{{.*}}, %[[W]]
func.func @shared_weight_keeps_its_values(%x: tensor<3x2xf32>) -> (tensor<3x2xf32>, tensor<2x2xf32>) {
  %w = tenon.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %s1 = tenon.constant dense<[[10.0, 100.0]]> : tensor<1x2xf32>
  %s = tenon.broadcast %s1 : tensor<1x2xf32> -> tensor<3x2xf32>
  %p = tenon.matmul %x, %w : (tensor<3x2xf32>, tensor<2x2xf32>) -> tensor<3x2xf32>
  %y = tenon.map ins(%p, %s : tensor<3x2xf32>, tensor<3x2xf32>) -> tensor<3x2xf32> {
  ^bb0(%a: f32, %b: f32):
    %v = arith.mulf %a, %b : f32
    tenon.yield %v : f32
  }
  return %y, %w : tensor<3x2xf32>, tensor<2x2xf32>
}
