// RUN: tenon-opt --pack-weights %s | FileCheck %s

// CHECK-LABEL: @panels_end_in_zeros
// CHECK-NEXT: dense<[1.000000e+00, 2.000000e+00, 0.000000e+00, {{(0.000000e\+00, )+}}3.000000e+00, {{(0.000000e\+00, )+}}4.000000e+00, 0.000000e+00, 0.000000e+00]> : tensor<18xf32>
// CHECK-NEXT: tenon.packed
func.func @panels_end_in_zeros(%x: tensor<8x3xf32>) -> tensor<8x4xf32> {
  %w = tenon.constant dense<[[1.0, 2.0, 0.0, 0.0], [0.0, 0.0, 0.0, 0.0], [0.0, 0.0, 3.0, 4.0]]> : tensor<3x4xf32>
  %y = tenon.matmul %x, %w {tenon.packing = #tenon.panel_packing<width = 3, groups = 1, storage = f32>}
      : (tensor<8x3xf32>, tensor<3x4xf32>) -> tensor<8x4xf32>
  return %y : tensor<8x4xf32>
}

// CHECK-LABEL: @only_kept_blocks_are_stored
// CHECK-NEXT: dense<[1.000000e+00, 2.000000e+00, 3.000000e+00, 4.000000e+00]>
// CHECK-NEXT: dense<[0, 2]> : tensor<2xi16>
// CHECK-NEXT: dense<[0, 1, 2, 0, 1, 2]> : tensor<6xi32>
// CHECK-NEXT: tenon.bsr {{.*}} blocks [2, 1]
func.func @only_kept_blocks_are_stored(%x: tensor<8x3xf32>) -> tensor<8x4xf32> {
  %w = tenon.constant dense<[[1.0, 2.0, 0.0, 0.0], [0.0, 0.0, 0.0, 0.0], [0.0, 0.0, 3.0, 4.0]]> : tensor<3x4xf32>
  %y = tenon.matmul %x, %w
      {tenon.packing = #tenon.bsr_packing<rows = 2, columns = 1, depth = 3, span = 2, parts = 2>}
      : (tensor<8x3xf32>, tensor<3x4xf32>) -> tensor<8x4xf32>
  return %y : tensor<8x4xf32>
}
