// RUN: tenon-opt --alter-layouts --plan-memory --split-input-file %s | FileCheck %s

// Buffers of fixed size lie at the bottom, and each slot starts where the one beneath it ends. A
// slot is as large as its largest buffer at the size at hand, whichever that is at the typical one.

#n = #tenon.symbol<0, "n", 0 to 4096, typical 1>
!rows = tensor<?x16xf32, #tenon.extents<#n, 16>>
!columns = tensor<16x?xf32, #tenon.extents<16, #n>>
!square = tensor<?x?x16xf32, #tenon.extents<#n, #n, 16>>
!wide = tensor<?x64xf32, #tenon.extents<#n, 64>>

// CHECK-LABEL: @slots
// CHECK-SAME: tenon.arena_bytes = #tenon.extents<64 * #n + max({{.*}}) + 64>
// CHECK: tenon.softmax {{.*}}#tenon.place<arena 0>
// CHECK: tenon.softmax {{.*}}#tenon.place<arena 64>
// CHECK: tenon.matmul {{.*}}#tenon.place<arena max({{.*}}) + 64>
// CHECK: tenon.softmax {{.*}}#tenon.place<arena 64>
// CHECK: tenon.reduce {{.*}}#tenon.place<output 0>
func.func @slots(%x: !wide, %w: tensor<64x16xf32>, %f: tensor<16xf32>)
    -> tensor<?x1x16xf32, #tenon.extents<#n, 1, 16>> {
  %fixed = tenon.softmax %f along 0 : (tensor<16xf32>) -> tensor<16xf32>
  %a = tenon.softmax %x along 1 : (!wide) -> !wide
  %b = tenon.matmul %a, %w : (!wide, tensor<64x16xf32>) -> !rows
  %row = tenon.reshape %b : !rows -> tensor<1x?x16xf32, #tenon.extents<1, #n, 16>>
  %all = tenon.broadcast %row : tensor<1x?x16xf32, #tenon.extents<1, #n, 16>> -> !square
  %c = tenon.softmax %all along 1 : (!square) -> !square
  %y = tenon.reduce sum %c along 1 : (!square) -> tensor<?x1x16xf32, #tenon.extents<#n, 1, 16>>
  return %y : tensor<?x1x16xf32, #tenon.extents<#n, 1, 16>>
}

// -----

// What depends on a size from data lies in a further arena. The concat does, so its first input,
// which is computed before that size is known, is copied into it.

#k = #tenon.symbol<0, "k", 0 to 16, typical 4>
!some = tensor<?x16xf32, #tenon.extents<#k, 16>>
!joined = tensor<?x16xf32, #tenon.extents<#k + 16, 16>>

// CHECK-LABEL: @a_size_from_data
// CHECK-SAME: tenon.arena_bytes = #tenon.extents<1024, 64 * #k + 1024>
// CHECK: tenon.softmax
// CHECK-NOT: tenon.arenas
// CHECK: tenon.size
// CHECK: tenon.softmax {{.*}}tenon.arenas = array<i64: 1>{{.*}} offset 256>
// CHECK: tenon.map {{.*}}tenon.arenas = array<i64: 1>
// CHECK: tenon.concat
func.func @a_size_from_data(%x: tensor<16x16xf32>, %count: tensor<i64>) -> !joined {
  %early = tenon.softmax %x along 1 : (tensor<16x16xf32>) -> tensor<16x16xf32>
  tenon.size <#k> = %count, "{value} is too many" : tensor<i64>
  %head = tenon.slice %x from [0, 0] by [1, 1] : tensor<16x16xf32> -> !some
  %late = tenon.softmax %head along 1 : (!some) -> !some
  %both = tenon.concat %early, %late along 0 : (tensor<16x16xf32>, !some) -> !joined
  %y = tenon.softmax %both along 1 : (!joined) -> !joined
  return %y : !joined
}

// -----

// A carried value has two arenas to itself, and a scan output of known size is written in place.
// An operand that is not plain is copied once, before the loop.

#i = #tenon.symbol<0, "i", 0 to 3, typical 1>

// CHECK-LABEL: @step
// CHECK: tenon.softmax {{.*}}#tenon.place<output 0>
// CHECK: tenon.softmax {{.*}}#tenon.place<output 1>
// CHECK-NEXT: return
func.func private @step(%h: tensor<4x4xf32>, %x: tensor<4x4xf32>)
    -> (tensor<4x4xf32>, tensor<4x4xf32>) {
  %next = tenon.softmax %h along 1 : (tensor<4x4xf32>) -> tensor<4x4xf32>
  %row = tenon.softmax %x along 1 : (tensor<4x4xf32>) -> tensor<4x4xf32>
  return %next, %row : tensor<4x4xf32>, tensor<4x4xf32>
}

// CHECK-LABEL: @a_loop
// CHECK-SAME: tenon.arena_bytes = #tenon.extents<64, 64, 64>
// CHECK-COUNT-1: tenon.map
// CHECK-NOT: tenon.map
// CHECK: tenon.loop {{.*}}tenon.arenas = array<i64: 1, 0>
// CHECK-SAME: tenon.place = [#tenon.place<arena 0>, #tenon.place<output 0>]
// CHECK-NEXT: return
func.func @a_loop(%x: tensor<4x4xf32>) -> tensor<4x4x4xf32> {
  %turned = tenon.transpose %x [1, 0] : tensor<4x4xf32> -> tensor<4x4xf32>
  %r:2 = tenon.loop @step(%turned) counting <#i> to <4> carrying (%x)
      : (tensor<4x4xf32>, tensor<4x4xf32>) -> (tensor<4x4xf32>, tensor<4x4x4xf32>)
  return %r#1 : tensor<4x4x4xf32>
}
