// RUN: tenon-opt --form-normalizations %s | FileCheck %s

// CHECK-LABEL: @layer_norm
// CHECK-NEXT: tenon.normalize %arg0 along 1 {centered = true, epsilon = 5.000000e-01 : f32}
// CHECK-NEXT: return
func.func @layer_norm(%x: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %s = tenon.reduce sum %x along 1 : (tensor<2x4xf32>) -> tensor<2x1xf32>
  %m = tenon.map ins(%s : tensor<2x1xf32>) -> tensor<2x1xf32> {
  ^bb0(%a: f32):
    %k = arith.constant 4.0 : f32
    %v = arith.divf %a, %k : f32
    tenon.yield %v : f32
  }
  %mb = tenon.broadcast %m : tensor<2x1xf32> -> tensor<2x4xf32>
  %e = tenon.map ins(%x, %mb : tensor<2x4xf32>, tensor<2x4xf32>) -> tensor<2x4xf32> {
  ^bb0(%a: f32, %b: f32):
    %v = arith.subf %a, %b : f32
    tenon.yield %v : f32
  }
  %q = tenon.map ins(%e : tensor<2x4xf32>) -> tensor<2x4xf32> {
  ^bb0(%a: f32):
    %v = arith.mulf %a, %a : f32
    tenon.yield %v : f32
  }
  %t = tenon.reduce sum %q along 1 : (tensor<2x4xf32>) -> tensor<2x1xf32>
  %u = tenon.map ins(%t : tensor<2x1xf32>) -> tensor<2x1xf32> {
  ^bb0(%a: f32):
    %k = arith.constant 4.0 : f32
    %v = arith.divf %a, %k : f32
    tenon.yield %v : f32
  }
  %p = tenon.map ins(%u : tensor<2x1xf32>) -> tensor<2x1xf32> {
  ^bb0(%a: f32):
    %k = arith.constant 0.5 : f32
    %v = arith.addf %a, %k : f32
    tenon.yield %v : f32
  }
  %r = tenon.map ins(%p : tensor<2x1xf32>) -> tensor<2x1xf32> {
  ^bb0(%a: f32):
    %v = math.sqrt %a : f32
    tenon.yield %v : f32
  }
  %rb = tenon.broadcast %r : tensor<2x1xf32> -> tensor<2x4xf32>
  %y = tenon.map ins(%e, %rb : tensor<2x4xf32>, tensor<2x4xf32>) -> tensor<2x4xf32> {
  ^bb0(%a: f32, %b: f32):
    %v = arith.divf %a, %b : f32
    tenon.yield %v : f32
  }
  return %y : tensor<2x4xf32>
}

// CHECK-LABEL: @unbiased_variance_only_resembles_it
// CHECK-NOT: tenon.normalize
func.func @unbiased_variance_only_resembles_it(%x: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %s = tenon.reduce sum %x along 1 : (tensor<2x4xf32>) -> tensor<2x1xf32>
  %m = tenon.map ins(%s : tensor<2x1xf32>) -> tensor<2x1xf32> {
  ^bb0(%a: f32):
    %k = arith.constant 4.0 : f32
    %v = arith.divf %a, %k : f32
    tenon.yield %v : f32
  }
  %mb = tenon.broadcast %m : tensor<2x1xf32> -> tensor<2x4xf32>
  %e = tenon.map ins(%x, %mb : tensor<2x4xf32>, tensor<2x4xf32>) -> tensor<2x4xf32> {
  ^bb0(%a: f32, %b: f32):
    %v = arith.subf %a, %b : f32
    tenon.yield %v : f32
  }
  %q = tenon.map ins(%e : tensor<2x4xf32>) -> tensor<2x4xf32> {
  ^bb0(%a: f32):
    %v = arith.mulf %a, %a : f32
    tenon.yield %v : f32
  }
  %t = tenon.reduce sum %q along 1 : (tensor<2x4xf32>) -> tensor<2x1xf32>
  %u = tenon.map ins(%t : tensor<2x1xf32>) -> tensor<2x1xf32> {
  ^bb0(%a: f32):
    %k = arith.constant 3.0 : f32
    %v = arith.divf %a, %k : f32
    tenon.yield %v : f32
  }
  %p = tenon.map ins(%u : tensor<2x1xf32>) -> tensor<2x1xf32> {
  ^bb0(%a: f32):
    %k = arith.constant 0.5 : f32
    %v = arith.addf %a, %k : f32
    tenon.yield %v : f32
  }
  %r = tenon.map ins(%p : tensor<2x1xf32>) -> tensor<2x1xf32> {
  ^bb0(%a: f32):
    %v = math.sqrt %a : f32
    tenon.yield %v : f32
  }
  %rb = tenon.broadcast %r : tensor<2x1xf32> -> tensor<2x4xf32>
  %y = tenon.map ins(%e, %rb : tensor<2x4xf32>, tensor<2x4xf32>) -> tensor<2x4xf32> {
  ^bb0(%a: f32, %b: f32):
    %v = arith.divf %a, %b : f32
    tenon.yield %v : f32
  }
  return %y : tensor<2x4xf32>
}
