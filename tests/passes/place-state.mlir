// RUN: tenon-opt --place-state --alter-layouts --split-input-file %s | FileCheck %s

// The length is outermost, so the past lies where the concat needs it, and is not copied.

#n = #tenon.symbol<0, "n", 0 to 4096, typical 8>
!past = tensor<2x?x4xf32, #tenon.extents<2, #n, 4>>
!present = tensor<2x?x4xf32, #tenon.extents<2, #n + 1, 4>>

// CHECK-LABEL: @append
// CHECK-SAME: tenon.grows
// CHECK-SAME: tenon.outer_axis = 1
// CHECK-SAME: tenon.in_place = #tenon.extents<32 * #n, 32 * #n + 32>
// CHECK-NOT: tenon.map
// CHECK: return
func.func @append(%x: tensor<2x1x4xf32>, %past: !past {tenon.state = 0})
    -> (!present {tenon.state = 0}) {
  %new = tenon.softmax %x along 2 : (tensor<2x1x4xf32>) -> tensor<2x1x4xf32>
  %present = tenon.concat %past, %new along 1 : (!past, tensor<2x1x4xf32>) -> !present
  return %present : !present
}

// -----

// New rows in front move the past.

#n = #tenon.symbol<0, "n", 0 to 4096, typical 8>
!past = tensor<2x?x4xf32, #tenon.extents<2, #n, 4>>
!present = tensor<2x?x4xf32, #tenon.extents<2, #n + 1, 4>>

// CHECK-LABEL: @prepend
// CHECK-NOT: tenon.in_place
// CHECK: tenon.map ins(%arg1
func.func @prepend(%x: tensor<2x1x4xf32>, %past: !past {tenon.state = 0})
    -> (!present {tenon.state = 0}) {
  %new = tenon.softmax %x along 2 : (tensor<2x1x4xf32>) -> tensor<2x1x4xf32>
  %present = tenon.concat %new, %past along 1 : (tensor<2x1x4xf32>, !past) -> !present
  return %present : !present
}
