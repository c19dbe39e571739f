// RUN: tenon-opt %s --split-input-file --target=x86-64-v3 --bound-integer-weights | FileCheck %s

// 100 and 29 overflow as a pair. 64 and 1 do so only together with the 64 of the next word.
// CHECK-LABEL: @constant
// CHECK: #tenon.weight_bounds<excess = 1, excess_twice = 2, largest_sum = 258>
func.func @constant(%x: tensor<2x8xi8>) -> tensor<2x1xi32> {
  %w = tenon.constant dense<[[100], [29], [64], [1], [0], [-128], [64], [0]]> : tensor<8x1xi8>
  %y = tenon.matmul %x, %w {unsigned_input} : (tensor<2x8xi8>, tensor<8x1xi8>) -> tensor<2x1xi32>
  return %y : tensor<2x1xi32>
}

// -----

// CHECK-LABEL: @activation
// CHECK-NOT: weight_bounds
func.func @activation(%x: tensor<2x8xi8>, %w: tensor<8x1xi8>) -> tensor<2x1xi32> {
  %y = tenon.matmul %x, %w {unsigned_input} : (tensor<2x8xi8>, tensor<8x1xi8>) -> tensor<2x1xi32>
  return %y : tensor<2x1xi32>
}
