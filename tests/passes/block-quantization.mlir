// RUN: tenon-opt --target=x86-64-v3 --split-input-file --verify-diagnostics --pack-block-weights \
// RUN:   --fuse-block-matmuls --fuse-epilogues --fuse-prologues %s | FileCheck %s

// CHECK-LABEL: @siblings
// CHECK: tenon.block_matmul %arg0, %{{.*}} epsilon = {{.*}} scale_type = bf16, width = 8
// CHECK-SAME: tensor<2x1x12xi32>) -> tensor<3x16xf32>
// CHECK-NOT: tenon.block_matmul
// CHECK: tenon.slice %{{.*}} from [0, 0]
// CHECK: tenon.slice %{{.*}} from [0, 8]
func.func @siblings(%x: tensor<3x8xf32>) -> (tensor<3x2xf32>, tensor<3x2xf32>) {
  %q = tenon.constant dense<[[1, 2, 3, 4], [5, 6, 7, 8]]> : tensor<2x4xi8>
  %s = tenon.constant dense<[[0.5], [3.0]]> : tensor<2x1xf32>
  %z = tenon.constant dense<8.0> : tensor<2x1xf32>
  %v = tenon.block_dequantize %q, %s, %z {bits = 4 : si64, block = 8 : si64, packed}
      : (tensor<2x4xi8>, tensor<2x1xf32>, tensor<2x1xf32>) -> tensor<2x8xf32>
  %w = tenon.block_dequantize %q, %z, %z {bits = 4 : si64, block = 8 : si64, packed}
      : (tensor<2x4xi8>, tensor<2x1xf32>, tensor<2x1xf32>) -> tensor<2x8xf32>
  %vt = tenon.transpose %v [1, 0] : tensor<2x8xf32> -> tensor<8x2xf32>
  %wt = tenon.transpose %w [1, 0] : tensor<2x8xf32> -> tensor<8x2xf32>
  %n = tenon.normalize %x along 1 {centered = false, epsilon = 0.5 : f32}
      : (tensor<3x8xf32>) -> tensor<3x8xf32>
  %a = tenon.matmul %n, %vt : (tensor<3x8xf32>, tensor<8x2xf32>) -> tensor<3x2xf32>
  %b = tenon.matmul %n, %wt : (tensor<3x8xf32>, tensor<8x2xf32>) -> tensor<3x2xf32>
  return %a, %b : tensor<3x2xf32>, tensor<3x2xf32>
}

// -----

// CHECK-LABEL: @norm_of_columns
// CHECK: tenon.normalize
// CHECK: tenon.block_matmul
// CHECK-NOT: epsilon
func.func @norm_of_columns(%x: tensor<8x8xf32>, %w: tensor<1x1x12xi32>) -> tensor<8x2xf32> {
  %n = tenon.normalize %x along 0 {centered = false, epsilon = 0.5 : f32}
      : (tensor<8x8xf32>) -> tensor<8x8xf32>
  %y = tenon.block_matmul %n, %w
      {bits = 4 : si64, block = 8 : si64, width = 8 : si64, scale_type = f16, zero = 8.0 : f32}
      : (tensor<8x8xf32>, tensor<1x1x12xi32>) -> tensor<8x2xf32>
  return %y : tensor<8x2xf32>
}

// -----

func.func @main(%x: tensor<8x8xf32>, %w: tensor<1x1x12xi32>) {
  // expected-error @+1 {{needs [M, K] and a packed weight of K by N to give [M, N]}}
  %y = tenon.block_matmul %x, %w
      {bits = 4 : si64, block = 8 : si64, width = 8 : si64, scale_type = f32, zero = 8.0 : f32}
      : (tensor<8x8xf32>, tensor<1x1x12xi32>) -> tensor<8x2xf32>
  return
}

// -----

func.func @main(%q: tensor<2x4xi8>, %s: tensor<2x1xf32>) {
  // expected-error @+1 {{needs a code for each element}}
  %w = tenon.block_dequantize %q, %s, %s {bits = 4 : si64, block = 8 : si64}
      : (tensor<2x4xi8>, tensor<2x1xf32>, tensor<2x1xf32>) -> tensor<2x8xf32>
  return
}
