// RUN: tenon-opt --fuse-matmuls-horizontally %s | FileCheck %s
// RUN: tenon-opt --merge-products %s | FileCheck %s

// CHECK-LABEL: @scaled_and_plain
// CHECK: tenon.constant dense<{{\[\[(2.000000e\+00, ){16}(3.000000e\+00, ){15}3.000000e\+00\]\]}}>
// CHECK: tenon.constant dense<{{\[\[(5.000000e-01, ){16}(1.000000e\+00, ){15}1.000000e\+00\]\]}}>
// CHECK: tenon.constant dense<{{\[\[(4.000000e\+00, ){16}(0.000000e\+00, ){15}0.000000e\+00\]\]}}>
// CHECK: %[[ALL:.*]] = tenon.matmul {{.*}} -> tensor<4x32xf32>
// CHECK: tenon.slice %[[ALL]] from [0, 0]
// CHECK: tenon.slice %[[ALL]] from [0, 16]
// CHECK-NOT: tenon.matmul
func.func @scaled_and_plain(%x: tensor<4x1xf32>) {
  %wq = tenon.constant dense<2.0> : tensor<1x16xf32>
  %wk = tenon.constant dense<3.0> : tensor<1x16xf32>
  %b1 = tenon.constant dense<8.0> : tensor<1x16xf32>
  %b = tenon.broadcast %b1 : tensor<1x16xf32> -> tensor<4x16xf32>
  %q = tenon.matmul %x, %wq with(%b)
      : (tensor<4x1xf32>, tensor<1x16xf32>, tensor<4x16xf32>) -> tensor<4x16xf32> then {
  ^bb0(%sum: f32, %bias: f32):
    %half = arith.constant 0.5 : f32
    %shifted = arith.addf %bias, %sum : f32
    %scaled = arith.mulf %shifted, %half : f32
    tenon.yield %scaled : f32
  }
  %k = tenon.matmul %x, %wk : (tensor<4x1xf32>, tensor<1x16xf32>) -> tensor<4x16xf32>
  return
}

// CHECK-LABEL: @not_affine_and_an_output
// CHECK-COUNT-3: tenon.matmul
func.func @not_affine_and_an_output(%x: tensor<4x1xf32>) -> tensor<4x16xf32> {
  %w1 = tenon.constant dense<1.0> : tensor<1x16xf32>
  %w2 = tenon.constant dense<2.0> : tensor<1x16xf32>
  %w3 = tenon.constant dense<3.0> : tensor<1x16xf32>
  %a = tenon.matmul %x, %w1 : (tensor<4x1xf32>, tensor<1x16xf32>) -> tensor<4x16xf32> then {
  ^bb0(%sum: f32):
    %square = arith.mulf %sum, %sum : f32
    tenon.yield %square : f32
  }
  %b = tenon.matmul %x, %w2 : (tensor<4x1xf32>, tensor<1x16xf32>) -> tensor<4x16xf32>
  %c = tenon.matmul %x, %w3 : (tensor<4x1xf32>, tensor<1x16xf32>) -> tensor<4x16xf32>
  return %c : tensor<4x16xf32>
}
