// RUN: tenon-opt --split-input-file --verify-diagnostics %s

// Attributes that do not fit what carries them.

func.func @main(%x: tensor<4x4xf32>) {
  // expected-error @+1 {{has the unknown attribute 'tenon.wants_input'; the known ones are: tenon.nodes,}}
  %y = tenon.matmul %x, %x {tenon.wants_input = "[4:1]+0"}
      : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

// expected-error @+1 {{has the unknown attribute 'tenon.exact'; the known ones are: tenon.name,}}
func.func private @main(tensor<4xf32> {tenon.exact})

// -----

func.func @main(%x: tensor<4xf32>) {
  // expected-error @+1 {{cannot have 'tenon.exact', which is for a matmul or a convolution}}
  %y = tenon.softmax %x along 0 {tenon.exact} : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @main(%x: tensor<4xf32>) {
  // expected-error @+1 {{cannot have 'tenon.layout', which is for a kernel, a concat, a branch or a loop}}
  %y = tenon.reshape %x {tenon.layout = [#tenon.layout<[4:1]>]} : tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @main(%x: tensor<4xf32>) {
  // expected-error @+1 {{cannot have 'tenon.schedule', which is for a kernel}}
  %y = tenon.concat %x along 0 {tenon.schedule = #tenon.schedule<plain>}
      : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @main(%x: tensor<2x4x4xf32>) {
  // expected-error @+1 {{cannot have 'tenon.well_scaled', which is for a matmul with no batch}}
  %y = tenon.matmul %x, %x {tenon.well_scaled}
      : (tensor<2x4x4xf32>, tensor<2x4x4xf32>) -> tensor<2x4x4xf32>
  return
}

// -----

func.func @main(%x: tensor<4x4xf32>) {
  // expected-error @+1 {{cannot have 'tenon.arena_bytes', which is for a function}}
  %y = tenon.matmul %x, %x {tenon.arena_bytes = 0}
      : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @main(%x: tensor<4x4xf32>) {
  // expected-error @+1 {{needs 'tenon.exact' to have no value}}
  %y = tenon.matmul %x, %x {tenon.exact = false}
      : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @main(%x: tensor<4x4xf32>) {
  // expected-error @+1 {{needs 'tenon.key' to be a string}}
  %y = tenon.matmul %x, %x {tenon.key = 1}
      : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

// expected-error @+1 {{needs 'tenon.nodes' to be an array of strings}}
func.func private @main() attributes {tenon.nodes = [1]}

// -----

// expected-error @+1 {{needs 'tenon.arena_bytes' to be an i64 that is not negative}}
func.func private @main() attributes {tenon.arena_bytes = -1}

// -----

func.func @main(%x: tensor<4x4xf32>) {
  // expected-error @+1 {{needs 'tenon.schedule' to be a #tenon.schedule}}
  %y = tenon.matmul %x, %x {tenon.schedule = "tiled rows=4"}
      : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

// expected-error @+1 {{needs 'tenon.layout' to be a #tenon.layout}}
func.func private @main(tensor<4xf32> {tenon.layout = "plain"})

// -----

// expected-error @+1 {{needs 'tenon.layout' to have the shape of 'tensor<4xf32>'}}
func.func private @main() -> (tensor<4xf32> {tenon.layout = #tenon.layout<[5:1]>})

// -----

func.func @main(%x: tensor<4x4xf32>) {
  // expected-error @+1 {{needs 'tenon.layout' to list a #tenon.layout for each result}}
  %y = tenon.matmul %x, %x {tenon.layout = #tenon.layout<[4:4][4:1]>}
      : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @main(%x: tensor<4x4xf32>) {
  // expected-error @+1 {{needs 'tenon.layout' to have the shape of 'tensor<4x4xf32>'}}
  %y = tenon.matmul %x, %x {tenon.layout = [#tenon.layout<[16:1]>]}
      : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @main(%x: tensor<4x4xf32>) {
  // expected-error @+1 {{needs 'tenon.layout' to give each element an offset of its own}}
  %y = tenon.matmul %x, %x {tenon.layout = [#tenon.layout<[4:3][4:1]>]}
      : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @main(%x: tensor<4x4xf32>) {
  // expected-error @+1 {{needs 'tenon.preferences' to be a #tenon.layout_preferences}}
  %y = tenon.matmul %x, %x {tenon.preferences = #tenon.layout<[4:4][4:1]>}
      : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @main(%x: tensor<4x4xf32>) {
  // expected-error @+1 {{needs 'tenon.preferences' to have the shape of 'tensor<4x4xf32>'}}
  %y = tenon.matmul %x, %x {tenon.preferences = #tenon.layout_preferences<input = <[4:1]>>}
      : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @main() {
  // expected-error @+1 {{needs 'tenon.preferences' to name only tensors that the op has}}
  tenon.program() over [1] : () -> ()
      attributes {tenon.preferences = #tenon.layout_preferences<input = <[4:1]>>} {
    tenon.yield
  }
  return
}

// -----

func.func @main(%x: tensor<4x4xf32>) {
  // expected-error @+1 {{needs 'tenon.place' to list a #tenon.place for each result}}
  %y = tenon.matmul %x, %x {tenon.place = ["arena 0"]}
      : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @main(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  // expected-error @+1 {{needs 'tenon.place' to name an output or the arena of its function}}
  %y = tenon.matmul %x, %x {tenon.place = [#tenon.place<output 1>]}
      : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  return %y : tensor<4x4xf32>
}

// -----

func.func @main(%x: tensor<4x4xf32>) {
  // expected-error @+1 {{needs 'tenon.place' to name an output or the arena of its function}}
  %y = tenon.matmul %x, %x {tenon.place = [#tenon.place<input 0>]}
      : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @main(%x: tensor<4x4xf32>) attributes {tenon.arena_bytes = 96} {
  // expected-error @+1 {{needs 'tenon.place' to have room for 64 bytes, not 32}}
  %y = tenon.matmul %x, %x {tenon.place = [#tenon.place<arena 64>]}
      : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @main(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  // expected-error @+1 {{needs 'tenon.place' to have room for 68 bytes, not 64}}
  %y = tenon.matmul %x, %x {tenon.layout = [#tenon.layout<[4:4][4:1] offset 1>], tenon.place = [#tenon.place<output 0>]}
      : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  return %y : tensor<4x4xf32>
}

// -----

func.func @main(%x: tensor<4x4xf32>) {
  // expected-error @+1 {{needs 'tenon.packing' to be a #tenon.panel_packing, winograd_packing, dot_packing or bsr_packing}}
  %y = tenon.matmul %x, %x {tenon.packing = "bsr"}
      : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @main(%x: tensor<4x4xf64>) {
  // expected-error @+1 {{needs 'tenon.packing' to pack an f32 weight}}
  %y = tenon.matmul %x, %x {tenon.packing = #tenon.panel_packing<width = 4, groups = 1, storage = f32>}
      : (tensor<4x4xf64>, tensor<4x4xf64>) -> tensor<4x4xf64>
  return
}

// -----

func.func @main(%x: tensor<4x4xf32>) {
  // expected-error @+1 {{needs 'tenon.packing' to have one group, or those of its convolution}}
  %y = tenon.matmul %x, %x {tenon.packing = #tenon.panel_packing<width = 4, groups = 2, storage = f32>}
      : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @main(%x: tensor<2x4x4xf32>) {
  // expected-error @+1 {{needs 'tenon.packing' to be BSR only on a matmul with no batch}}
  %y = tenon.matmul %x, %x {tenon.packing = #tenon.bsr_packing<rows = 1, columns = 1, depth = 4, span = 1, parts = 1>}
      : (tensor<2x4x4xf32>, tensor<2x4x4xf32>) -> tensor<2x4x4xf32>
  return
}

// -----

func.func @main(%x: tensor<4x4xf32>) {
  // expected-error @+1 {{in blocks no longer than K}}
  %y = tenon.matmul %x, %x {tenon.packing = #tenon.bsr_packing<rows = 1, columns = 8, depth = 4, span = 1, parts = 1>}
      : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @main(%x: tensor<4x4xf32>) {
  // expected-error @+1 {{needs 'tenon.packing' to be Winograd's only on a convolution of one group}}
  %y = tenon.matmul %x, %x {tenon.packing = #tenon.winograd_packing<width = 8, tile = 2>}
      : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @main(%x: tensor<4x4xf32>) {
  // expected-error @+1 {{needs 'tenon.sparsity' to be a #tenon.sparsity}}
  %y = tenon.matmul %x, %x {tenon.sparsity = {}}
      : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @main(%x: tensor<4x4xf32>) {
  // expected-error @+1 {{needs 'tenon.sparsity' to count no more blocks than its weight has}}
  %y = tenon.matmul %x, %x {tenon.sparsity = #tenon.sparsity<"w", blocks [2x1 = 9]>}
      : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

// An invalid op is reported as such, before a rule reads the weight that it lacks.
func.func @main(%x: tensor<4xf32>) {
  // expected-error @+1 {{expected 2 or more operands}}
  %y = "tenon.matmul"(%x) ({}) {tenon.packing = #tenon.panel_packing<width = 4, groups = 1, storage = f32>}
      : (tensor<4xf32>) -> tensor<4xf32>
  return
}
