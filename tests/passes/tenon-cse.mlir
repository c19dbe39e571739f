// RUN: tenon-opt --tenon-cse %s | FileCheck %s
// RUN: tenon-opt --eliminate-common-code %s | FileCheck %s

// CHECK-LABEL: @same_body
// CHECK: %[[Y:.*]] = tenon.map
// CHECK-NOT: tenon.map
// CHECK: return %[[Y]], %[[Y]]
func.func @same_body(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %y = tenon.map ins(%x : tensor<4xf32>) -> tensor<4xf32> {
  ^bb0(%a: f32):
    %v = math.exp %a : f32
    tenon.yield %v : f32
  }
  %z = tenon.map ins(%x : tensor<4xf32>) -> tensor<4xf32> {
  ^bb0(%a: f32):
    %v = math.exp %a : f32
    tenon.yield %v : f32
  }
  return %y, %z : tensor<4xf32>, tensor<4xf32>
}

// CHECK-LABEL: @other_body
// CHECK: math.exp
// CHECK: math.tanh
func.func @other_body(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %y = tenon.map ins(%x : tensor<4xf32>) -> tensor<4xf32> {
  ^bb0(%a: f32):
    %v = math.exp %a : f32
    tenon.yield %v : f32
  }
  %z = tenon.map ins(%x : tensor<4xf32>) -> tensor<4xf32> {
  ^bb0(%a: f32):
    %v = math.tanh %a : f32
    tenon.yield %v : f32
  }
  return %y, %z : tensor<4xf32>, tensor<4xf32>
}
