// RUN: tenon-opt --eliminate-dead-code %s | FileCheck %s

// CHECK-LABEL: @unused_chain
// CHECK-NEXT: return %arg0
func.func @unused_chain(%x: tensor<4xf32>) -> tensor<4xf32> {
  %w = tenon.constant dense<2.0> : tensor<4xf32>
  %y = tenon.map ins(%x, %w : tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32> {
  ^bb0(%a: f32, %b: f32):
    %v = arith.mulf %a, %b : f32
    tenon.yield %v : f32
  }
  %z = tenon.reshape %y : tensor<4xf32> -> tensor<2x2xf32>
  return %x : tensor<4xf32>
}
