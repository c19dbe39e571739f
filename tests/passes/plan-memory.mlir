// RUN: tenon-opt --alter-layouts --plan-memory %s | FileCheck %s

// CHECK-LABEL: @a_chain_takes_turns
// CHECK-SAME: tenon.arena_bytes = 128
// CHECK: tenon.place = [#tenon.place<arena 0>]
// CHECK: tenon.place = [#tenon.place<arena 64>]
// CHECK: tenon.place = [#tenon.place<arena 0>]
// CHECK: tenon.place = [#tenon.place<output 0>]
func.func @a_chain_takes_turns(%x: tensor<16xf32>) -> tensor<16xf32> {
  %p = tenon.map ins(%x : tensor<16xf32>) -> tensor<16xf32> {
  ^bb0(%a: f32):
    %v = math.exp %a : f32
    tenon.yield %v : f32
  }
  %q = tenon.map ins(%p : tensor<16xf32>) -> tensor<16xf32> {
  ^bb0(%a: f32):
    %v = math.exp %a : f32
    tenon.yield %v : f32
  }
  %r = tenon.map ins(%q : tensor<16xf32>) -> tensor<16xf32> {
  ^bb0(%a: f32):
    %v = math.exp %a : f32
    tenon.yield %v : f32
  }
  %y = tenon.map ins(%r : tensor<16xf32>) -> tensor<16xf32> {
  ^bb0(%a: f32):
    %v = math.exp %a : f32
    tenon.yield %v : f32
  }
  return %y : tensor<16xf32>
}

// CHECK-LABEL: @a_view_keeps_its_root_alive
// CHECK-SAME: tenon.arena_bytes = 192
func.func @a_view_keeps_its_root_alive(%x: tensor<16xf32>) -> tensor<16xf32> {
  %p = tenon.map ins(%x : tensor<16xf32>) -> tensor<16xf32> {
  ^bb0(%a: f32):
    %v = math.exp %a : f32
    tenon.yield %v : f32
  }
  %back = tenon.slice %p from [15] by [-1] : tensor<16xf32> -> tensor<16xf32>
  %q = tenon.map ins(%p : tensor<16xf32>) -> tensor<16xf32> {
  ^bb0(%a: f32):
    %v = math.exp %a : f32
    tenon.yield %v : f32
  }
  %r = tenon.map ins(%q : tensor<16xf32>) -> tensor<16xf32> {
  ^bb0(%a: f32):
    %v = math.exp %a : f32
    tenon.yield %v : f32
  }
  %y = tenon.map ins(%r, %back : tensor<16xf32>, tensor<16xf32>) -> tensor<16xf32> {
  ^bb0(%a: f32, %b: f32):
    %v = arith.addf %a, %b : f32
    tenon.yield %v : f32
  }
  return %y : tensor<16xf32>
}
