// RUN: tenon-opt --nest-concats %s | FileCheck %s

// CHECK-LABEL: @growing_list
// CHECK-NEXT: %[[TWO:.*]] = tenon.concat %arg0, %arg1 along 0
// CHECK-NEXT: tenon.concat %[[TWO]], %arg2 along 0
// CHECK-NEXT: tenon.concat %arg0, %arg2, %arg1, %arg1 along 0
func.func @growing_list(%a: tensor<1xf32>, %b: tensor<1xf32>, %c: tensor<1xf32>) {
  %two = tenon.concat %a, %b along 0 : (tensor<1xf32>, tensor<1xf32>) -> tensor<2xf32>
  %three = tenon.concat %a, %b, %c along 0
      : (tensor<1xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<3xf32>
  %other = tenon.concat %a, %c, %b, %b along 0
      : (tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<4xf32>
  return
}
