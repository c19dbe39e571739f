// Every pass that rebuilds, merges, splits or clones a matmul or a convolution keeps `tenon.exact`.
// RUN: tenon-opt --tenon-cse --fold-batch-norms --canonicalize-matmuls --fuse-epilogues \
// RUN:   --fuse-matmuls-horizontally --split-batches --find-well-scaled-weights %s \
// RUN:   | FileCheck %s --implicit-check-not=tenon.matmul --implicit-check-not=tenon.conv

// CHECK-LABEL: @a_pointwise_convolution
// CHECK: tenon.matmul {{.*}} {tenon.exact}
func.func @a_pointwise_convolution(%x: tensor<1x2x3xf32>) -> tensor<1x4x3xf32> {
  %w = tenon.constant dense<1.0> : tensor<4x2x1xf32>
  %y = tenon.conv %x, %w {strides = array<i64: 1>, dilations = array<i64: 1>, pads = array<i64: 0>,
      groups = 1, tenon.exact} : (tensor<1x2x3xf32>, tensor<4x2x1xf32>) -> tensor<1x4x3xf32>
  return %y : tensor<1x4x3xf32>
}

// CHECK-LABEL: @a_constant_a_a_shared_b_and_neither
// CHECK: tenon.matmul {{.*}} {tenon.exact} : (tensor<8x4xf32>
// CHECK: tenon.matmul {{.*}} {tenon.exact} : (tensor<8x4xf32>
// CHECK: tenon.matmul {{.*}} {tenon.exact} : (tensor<2x4x4xf32>
func.func @a_constant_a_a_shared_b_and_neither(%x: tensor<2x4x4xf32>) -> tensor<2x4x4xf32> {
  %w = tenon.constant dense<1.0> : tensor<2x4x4xf32>
  %p = tenon.matmul %w, %x {tenon.exact} : (tensor<2x4x4xf32>, tensor<2x4x4xf32>) -> tensor<2x4x4xf32>
  %q = tenon.matmul %p, %w {tenon.exact} : (tensor<2x4x4xf32>, tensor<2x4x4xf32>) -> tensor<2x4x4xf32>
  %y = tenon.matmul %q, %x {tenon.exact} : (tensor<2x4x4xf32>, tensor<2x4x4xf32>) -> tensor<2x4x4xf32>
  return %y : tensor<2x4x4xf32>
}

// CHECK-LABEL: @a_scale_stays_out_of_the_weight
// CHECK: %[[W:.*]] = tenon.constant dense<1.000000e+00>
// CHECK: tenon.matmul %{{.*}}, %[[W]] with({{.*}}) {tenon.exact}
// CHECK: arith.mulf
func.func @a_scale_stays_out_of_the_weight(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %w = tenon.constant dense<1.0> : tensor<4x4xf32>
  %s = tenon.constant dense<0.1> : tensor<4x4xf32>
  %p = tenon.matmul %x, %w {tenon.exact} : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  %y = tenon.map ins(%p, %s : tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32> {
  ^bb0(%a: f32, %b: f32):
    %v = arith.mulf %a, %b : f32
    tenon.yield %v : f32
  }
  return %y : tensor<4x4xf32>
}

// CHECK-LABEL: @exact_siblings_are_fused_apart_and_are_not_well_scaled
// CHECK: tenon.matmul {{.*}} {tenon.exact} : {{.*}} -> tensor<32x64xf32>
// CHECK: tenon.matmul {{.*}} {tenon.well_scaled} : {{.*}} -> tensor<32x32xf32>
// CHECK: tenon.matmul {{.*}} -> tensor<32x32xf32>
// CHECK: tenon.matmul {{.*}} -> tensor<32x32xf32>
func.func @exact_siblings_are_fused_apart_and_are_not_well_scaled(%x: tensor<32x32xf32>) -> tensor<32x32xf32> {
  %w1 = tenon.constant dense<0.1> : tensor<32x32xf32>
  %w2 = tenon.constant dense<0.2> : tensor<32x32xf32>
  %w3 = tenon.constant dense<0.3> : tensor<32x32xf32>
  %a = tenon.matmul %x, %w1 {tenon.exact} : (tensor<32x32xf32>, tensor<32x32xf32>) -> tensor<32x32xf32>
  %b = tenon.matmul %x, %w2 : (tensor<32x32xf32>, tensor<32x32xf32>) -> tensor<32x32xf32>
  %c = tenon.matmul %x, %w3 {tenon.exact} : (tensor<32x32xf32>, tensor<32x32xf32>) -> tensor<32x32xf32>
  %p = tenon.matmul %a, %b : (tensor<32x32xf32>, tensor<32x32xf32>) -> tensor<32x32xf32>
  %y = tenon.matmul %p, %c : (tensor<32x32xf32>, tensor<32x32xf32>) -> tensor<32x32xf32>
  return %y : tensor<32x32xf32>
}

// CHECK-LABEL: @tiles_of_a_batch
// CHECK-COUNT-4: tenon.conv {{.*}} tenon.exact} : (tensor<1x8x65536xf32>
func.func @tiles_of_a_batch(%x: tensor<2x8x65536xf32>) -> tensor<2x8x65536xf32> {
  %w = tenon.constant dense<1.0> : tensor<8x8x3xf32>
  %p = tenon.conv %x, %w {strides = array<i64: 1>, dilations = array<i64: 1>, pads = array<i64: 1>,
      groups = 1, tenon.exact} : (tensor<2x8x65536xf32>, tensor<8x8x3xf32>) -> tensor<2x8x65536xf32>
  %y = tenon.conv %p, %w {strides = array<i64: 1>, dilations = array<i64: 1>, pads = array<i64: 1>,
      groups = 1, tenon.exact} : (tensor<2x8x65536xf32>, tensor<8x8x3xf32>) -> tensor<2x8x65536xf32>
  return %y : tensor<2x8x65536xf32>
}
