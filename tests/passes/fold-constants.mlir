// RUN: tenon-opt --fold-constants %s | FileCheck %s

// CHECK-LABEL: @product_of_constants
// CHECK-NEXT: tenon.constant dense<1.100000e+01>
// CHECK-NEXT: return
func.func @product_of_constants() -> tensor<1x1xf32> {
  %a1 = tenon.constant dense<[[1.0, 2.0]]> : tensor<1x2xf32>
  %b1 = tenon.constant dense<[[3.0], [4.0]]> : tensor<2x1xf32>
  %y = tenon.matmul %a1, %b1 : (tensor<1x2xf32>, tensor<2x1xf32>) -> tensor<1x1xf32>
  return %y : tensor<1x1xf32>
}
