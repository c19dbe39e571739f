// RUN: tenon-opt --find-well-scaled-weights %s | FileCheck %s
// RUN: tenon-opt --find-even-weights %s | FileCheck %s

// Each weight is a row or a column that is repeated.

// CHECK-LABEL: @similar_norms
// CHECK: tenon.well_scaled
func.func @similar_norms(%x: tensor<32x32xf32>) -> tensor<32x32xf32> {
  %v = tenon.constant dense<[[0.1], [-3.0]]> : tensor<2x1xf32>
  %b = tenon.broadcast %v : tensor<2x1xf32> -> tensor<2x512xf32>
  %w = tenon.reshape %b : tensor<2x512xf32> -> tensor<32x32xf32>
  %y = tenon.matmul %x, %w : (tensor<32x32xf32>, tensor<32x32xf32>) -> tensor<32x32xf32>
  return %y : tensor<32x32xf32>
}

// CHECK-LABEL: @dissimilar_rows_or_columns
// CHECK-NOT: tenon.well_scaled
func.func @dissimilar_rows_or_columns(%x: tensor<32x32xf32>) -> tensor<32x32xf32> {
  %v = tenon.constant dense<[[0.1], [-3.5]]> : tensor<2x1xf32>
  %b = tenon.broadcast %v : tensor<2x1xf32> -> tensor<2x512xf32>
  %w = tenon.reshape %b : tensor<2x512xf32> -> tensor<32x32xf32>
  %t = tenon.transpose %w [1, 0] : tensor<32x32xf32> -> tensor<32x32xf32>
  %y = tenon.matmul %x, %w : (tensor<32x32xf32>, tensor<32x32xf32>) -> tensor<32x32xf32>
  %z = tenon.matmul %y, %t : (tensor<32x32xf32>, tensor<32x32xf32>) -> tensor<32x32xf32>
  return %z : tensor<32x32xf32>
}

// CHECK-LABEL: @infinite
// CHECK-NOT: tenon.well_scaled
func.func @infinite(%x: tensor<32x32xf32>) -> tensor<32x32xf32> {
  %w = tenon.constant dense<0x7F800000> : tensor<32x32xf32>
  %y = tenon.matmul %x, %w : (tensor<32x32xf32>, tensor<32x32xf32>) -> tensor<32x32xf32>
  return %y : tensor<32x32xf32>
}
