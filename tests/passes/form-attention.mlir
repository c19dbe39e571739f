// RUN: tenon-opt --form-attention %s | FileCheck %s

// CHECK-LABEL: @masked
// CHECK-NEXT: tenon.attention %arg0, %arg1, %arg2 with(%arg3)
// CHECK: arith.addf
// CHECK-NOT: tenon.matmul
func.func @masked(%q: tensor<8x4xf32>, %kk: tensor<4x8xf32>, %vv: tensor<8x2xf32>, %mask: tensor<8x8xf32>) -> tensor<8x2xf32> {
  %s = tenon.matmul %q, %kk : (tensor<8x4xf32>, tensor<4x8xf32>) -> tensor<8x8xf32>
  %m = tenon.map ins(%s, %mask : tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32> {
  ^bb0(%a: f32, %b: f32):
    %v = arith.addf %a, %b : f32
    tenon.yield %v : f32
  }
  %p = tenon.softmax %m along 1 : (tensor<8x8xf32>) -> tensor<8x8xf32>
  %y = tenon.matmul %p, %vv : (tensor<8x8xf32>, tensor<8x2xf32>) -> tensor<8x2xf32>
  return %y : tensor<8x2xf32>
}

// CHECK-LABEL: @softmax_over_the_queries
// CHECK-NOT: tenon.attention
func.func @softmax_over_the_queries(%q: tensor<8x4xf32>, %kk: tensor<4x8xf32>, %vv: tensor<8x2xf32>, %mask: tensor<8x8xf32>) -> tensor<8x2xf32> {
  %s = tenon.matmul %q, %kk : (tensor<8x4xf32>, tensor<4x8xf32>) -> tensor<8x8xf32>
  %m = tenon.map ins(%s, %mask : tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32> {
  ^bb0(%a: f32, %b: f32):
    %v = arith.addf %a, %b : f32
    tenon.yield %v : f32
  }
  %p = tenon.softmax %m along 0 : (tensor<8x8xf32>) -> tensor<8x8xf32>
  %y = tenon.matmul %p, %vv : (tensor<8x8xf32>, tensor<8x2xf32>) -> tensor<8x2xf32>
  return %y : tensor<8x2xf32>
}

// CHECK-LABEL: @probabilities_are_an_output
// CHECK-NOT: tenon.attention
func.func @probabilities_are_an_output(%q: tensor<8x4xf32>, %kk: tensor<4x8xf32>, %vv: tensor<8x2xf32>, %mask: tensor<8x8xf32>) -> (tensor<8x2xf32>, tensor<8x8xf32>) {
  %s = tenon.matmul %q, %kk : (tensor<8x4xf32>, tensor<4x8xf32>) -> tensor<8x8xf32>
  %m = tenon.map ins(%s, %mask : tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32> {
  ^bb0(%a: f32, %b: f32):
    %v = arith.addf %a, %b : f32
    tenon.yield %v : f32
  }
  %p = tenon.softmax %m along 1 : (tensor<8x8xf32>) -> tensor<8x8xf32>
  %y = tenon.matmul %p, %vv : (tensor<8x8xf32>, tensor<8x2xf32>) -> tensor<8x2xf32>
  return %y, %p : tensor<8x2xf32>, tensor<8x8xf32>
}

// CHECK-LABEL: @one_query_and_shared_heads
// CHECK: tenon.attention {{.*}} (tensor<6x1x4xf32>, tensor<2x4x5xf32>, tensor<2x5x4xf32>)
func.func @one_query_and_shared_heads(%q: tensor<6x1x4xf32>, %cache: tensor<2x1x5x4xf32>) -> tensor<6x1x4xf32> {
  %repeated = tenon.broadcast %cache : tensor<2x1x5x4xf32> -> tensor<2x3x5x4xf32>
  %vv = tenon.reshape %repeated : tensor<2x3x5x4xf32> -> tensor<6x5x4xf32>
  %kk = tenon.transpose %vv [0, 2, 1] : tensor<6x5x4xf32> -> tensor<6x4x5xf32>
  %s = tenon.matmul %q, %kk : (tensor<6x1x4xf32>, tensor<6x4x5xf32>) -> tensor<6x1x5xf32>
  %p = tenon.softmax %s along 2 : (tensor<6x1x5xf32>) -> tensor<6x1x5xf32>
  %y = tenon.matmul %p, %vv : (tensor<6x1x5xf32>, tensor<6x5x4xf32>) -> tensor<6x1x4xf32>
  return %y : tensor<6x1x4xf32>
}

// CHECK-LABEL: @one_query_and_features_apart
// CHECK-NOT: tenon.attention
func.func @one_query_and_features_apart(%q: tensor<1x4xf32>, %kk: tensor<4x8xf32>, %vv: tensor<8x2xf32>) -> tensor<1x2xf32> {
  %s = tenon.matmul %q, %kk : (tensor<1x4xf32>, tensor<4x8xf32>) -> tensor<1x8xf32>
  %p = tenon.softmax %s along 1 : (tensor<1x8xf32>) -> tensor<1x8xf32>
  %y = tenon.matmul %p, %vv : (tensor<1x8xf32>, tensor<8x2xf32>) -> tensor<1x2xf32>
  return %y : tensor<1x2xf32>
}
