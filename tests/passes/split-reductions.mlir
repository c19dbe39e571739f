// RUN: tenon-opt --target=opencl:gpu --split-reductions %s | FileCheck %s

// 1031 is prime, so seven terms are left for a part of their own.
// CHECK-LABEL: @few_results
// CHECK: %[[PARTS:.*]] = tenon.compute sum over [128] ins(%arg0) at [0, 0] by [0, 1, 0, 128, 0, 1]
// CHECK: %[[REST:.*]] = tenon.compute sum over [7] ins(%arg0) at [0, 1024]
// CHECK: %[[ALL:.*]] = tenon.concat %[[PARTS]], %[[REST]] along 0 {{.*}} -> tensor<9x2xf32>
// CHECK: tenon.reduce sum %[[ALL]]
func.func @few_results(%x: tensor<2x1031xf32>) -> tensor<2xf32> {
  %y = tenon.compute sum over [1031] ins(%x) at [0, 0] by [1, 0,  0, 1] fills [unit]
      : (tensor<2x1031xf32>) -> tensor<2xf32> {
  ^bb0(%element: f32):
    %term = math.absf %element : f32
    tenon.yield %term : f32
  }
  return %y : tensor<2xf32>
}

// CHECK-LABEL: @many_results
// CHECK: tenon.compute sum over [1031]
// CHECK-NOT: tenon.reduce
func.func @many_results(%x: tensor<4096x1031xf32>) -> tensor<4096xf32> {
  %y = tenon.compute sum over [1031] ins(%x) at [0, 0] by [1, 0,  0, 1] fills [unit]
      : (tensor<4096x1031xf32>) -> tensor<4096xf32> {
  ^bb0(%element: f32):
    %term = math.absf %element : f32
    tenon.yield %term : f32
  }
  return %y : tensor<4096xf32>
}

// CHECK-LABEL: @integers
// CHECK: %[[PARTS:.*]] = tenon.compute max over [128] ins(%arg0)
// CHECK: tenon.reduce max %[[PARTS]] along 0 : (tensor<8x2x1xi64>)
func.func @integers(%x: tensor<2x1024xi64>) -> tensor<2x1xi64> {
  %y = tenon.reduce max %x along 1 : (tensor<2x1024xi64>) -> tensor<2x1xi64>
  return %y : tensor<2x1xi64>
}

// CHECK-LABEL: @floats
// CHECK-NEXT: tenon.reduce max %arg0
func.func @floats(%x: tensor<2x1024xf32>) -> tensor<2x1xf32> {
  %y = tenon.reduce max %x along 1 : (tensor<2x1024xf32>) -> tensor<2x1xf32>
  return %y : tensor<2x1xf32>
}
