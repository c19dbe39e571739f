// RUN: tenon-opt --target=x86-64-v3 --form-integer-products %s | FileCheck %s
// RUN: tenon-opt --target=aarch64 --form-integer-products %s | FileCheck %s --check-prefix=ARM

// The zero point of the sums is 10 times each column's sum. Arm moves the input down by 128.
// CHECK-LABEL: @per_column
// CHECK-DAG: tenon.matmul %arg0, %{{.*}} {unsigned_input} : {{.*}} -> tensor<3x2xi32>
// CHECK-DAG: dense<{{\[\[}}40, 60]]>
// CHECK-DAG: dense<{{\[\[}}1.000000e+00, 2.000000e+00]]>
// ARM-LABEL: @per_column
// ARM: arith.xori
// ARM-NOT: unsigned_input
// ARM: dense<{{\[\[}}-472, -708]]>
func.func @per_column(%x: tensor<3x2xi8>) -> tensor<3x2xf32> {
  %half = tenon.constant dense<0.5> : tensor<1x1xf32>
  %ten = tenon.constant dense<10> : tensor<1x1xi32>
  %none = tenon.constant dense<0> : tensor<1x1xi32>
  %scales = tenon.constant dense<[[2.0, 4.0]]> : tensor<1x2xf32>
  %q = tenon.constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi8>
  %a = tenon.dequantize %x scale %half zero %ten {unsigned_input}
      : (tensor<3x2xi8>, tensor<1x1xf32>, tensor<1x1xi32>) -> tensor<3x2xf32>
  %w = tenon.dequantize %q scale %scales zero %none
      : (tensor<2x2xi8>, tensor<1x2xf32>, tensor<1x1xi32>) -> tensor<2x2xf32>
  %y = tenon.matmul %a, %w : (tensor<3x2xf32>, tensor<2x2xf32>) -> tensor<3x2xf32>
  return %y : tensor<3x2xf32>
}

// CHECK-LABEL: @scales_along_the_depth
// CHECK: tenon.matmul {{.*}} : (tensor<2x2xf32>, tensor<2x2xf32>)
func.func @scales_along_the_depth(%x: tensor<2x2xi8>) -> tensor<2x2xf32> {
  %none = tenon.constant dense<0> : tensor<1x1xi32>
  %scales = tenon.constant dense<[[2.0, 4.0]]> : tensor<1x2xf32>
  %a = tenon.dequantize %x scale %scales zero %none
      : (tensor<2x2xi8>, tensor<1x2xf32>, tensor<1x1xi32>) -> tensor<2x2xf32>
  %y = tenon.matmul %a, %a : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  return %y : tensor<2x2xf32>
}
