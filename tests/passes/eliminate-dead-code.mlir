// RUN: tenon-opt --eliminate-dead-code %s | FileCheck %s

// CHECK-LABEL: @unused_chain
// CHECK-NEXT: return %arg0
func.func @unused_chain(%x: tensor<4xf32>) -> tensor<4xf32> {
  %w = tenon.constant dense<2.0> : tensor<4xf32>
  %y = tenon.map ins(%x, %w : tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32> {
  ^bb0(%a: f32, %b: f32):
    %v = arith.mulf %a, %b : f32
    tenon.yield %v : f32
  }
  %z = tenon.reshape %y : tensor<4xf32> -> tensor<2x2xf32>
  return %x : tensor<4xf32>
}

#i = #tenon.symbol<0, "i", 0 to 3, typical 1>
#k = #tenon.symbol<1, "k", 0 to 4, typical 1>

// CHECK-LABEL: @unused_scan_output
// CHECK-NEXT: tenon.loop @step{{.*}} -> tensor<4xf32>{{$}}
func.func @unused_scan_output(%x: tensor<4xf32>) -> tensor<4xf32> {
  %r:2 = tenon.loop @step() counting <#i> to <4> carrying (%x)
      : (tensor<4xf32>) -> (tensor<4xf32>, tensor<4x4xf32>)
  return %r#0 : tensor<4xf32>
}

// CHECK-LABEL: func private @step
// CHECK-NEXT: return %arg0 :
func.func private @step(%h: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %row = tenon.softmax %h along 0 : (tensor<4xf32>) -> tensor<4xf32>
  return %h, %row : tensor<4xf32>, tensor<4xf32>
}

// CHECK-LABEL: @a_branch_that_only_gives_a_size_stays
// CHECK-NEXT: tenon.if %arg1 then @sized
// CHECK-NEXT: tenon.slice
func.func @a_branch_that_only_gives_a_size_stays(%x: tensor<4xf32>, %c: tensor<i8>)
    -> tensor<?xf32, #tenon.extents<#k>> {
  %unused = tenon.if %c then @unsized else @unsized(%x)
      : (tensor<i8>, tensor<4xf32>) -> tensor<4xf32>
  %sized = tenon.if %c then @sized else @sized(%x)
      : (tensor<i8>, tensor<4xf32>) -> tensor<?xf32, #tenon.extents<#k>>
  %y = tenon.slice %x from [0] by [1] : tensor<4xf32> -> tensor<?xf32, #tenon.extents<#k>>
  return %y : tensor<?xf32, #tenon.extents<#k>>
}

func.func private @unsized(%x: tensor<4xf32>) -> tensor<4xf32> {
  return %x : tensor<4xf32>
}

func.func private @sized(%x: tensor<4xf32>) -> tensor<4xf32> {
  return %x : tensor<4xf32>
}
