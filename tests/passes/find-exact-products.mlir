// RUN: tenon-opt --find-exact-products %s | FileCheck %s

!x = tensor<2x2xf32>

// CHECK-LABEL: @by_the_weights
// CHECK: tenon.matmul {{.*}} {tenon.exact}
// CHECK: tenon.matmul {{.*}} {tenon.exact}
// CHECK: tenon.matmul %{{[^{]*$}}
func.func @by_the_weights(%x: !x) -> (!x, !x, !x) {
  %whole = tenon.constant dense<[[1.0, -2.0], [0.0, 300.0]]> : !x
  %one_sign = tenon.constant dense<[[0.25, 0.5], [0.0, 0.25]]> : !x
  %trained = tenon.constant dense<[[0.25, -0.5], [0.0, 0.25]]> : !x
  %a = tenon.matmul %x, %whole : (!x, !x) -> !x
  %b = tenon.matmul %x, %one_sign : (!x, !x) -> !x
  %c = tenon.matmul %x, %trained : (!x, !x) -> !x
  return %a, %b, %c : !x, !x, !x
}

// CHECK-LABEL: @quantised_sums_are_rounded_anyway
// CHECK-NOT: tenon.exact
func.func @quantised_sums_are_rounded_anyway(%x: !x, %scale: !x) -> !x {
  %whole = tenon.constant dense<[[1.0, -2.0], [0.0, 3.0]]> : !x
  %sums = tenon.matmul %x, %whole : (!x, !x) -> !x
  %y = tenon.map ins(%sums, %scale : !x, !x) -> !x {
  ^bb0(%a: f32, %b: f32):
    %v = arith.mulf %a, %b : f32
    tenon.yield %v : f32
  }
  return %y : !x
}

// CHECK-LABEL: @a_result_that_is_compared
// CHECK: tenon.matmul {{.*}} {tenon.exact}
func.func @a_result_that_is_compared(%x: !x, %other: !x) -> tensor<2x2xi8> {
  %trained = tenon.constant dense<[[0.25, -0.5], [0.0, 0.25]]> : !x
  %sums = tenon.matmul %x, %trained : (!x, !x) -> !x
  %y = tenon.map ins(%sums, %other : !x, !x) -> tensor<2x2xi8> {
  ^bb0(%a: f32, %b: f32):
    %same = arith.cmpf oeq, %a, %b : f32
    %v = arith.extui %same : i1 to i8
    tenon.yield %v : i8
  }
  return %y : tensor<2x2xi8>
}
