// RUN: tenon-opt --split-input-file --verify-diagnostics %s

// Attributes that are invalid whatever carries them.

// expected-error @+1 {{the knob 'rows' is given twice}}
module attributes {test.value = #tenon.schedule<tiled, rows = 1, rows = 2>} {}

// -----

// expected-error @+1 {{a schedule needs the name of an algorithm}}
module attributes {test.value = #tenon.schedule<"">} {}

// -----

// expected-error @+1 {{expected integer value}}
module attributes {test.value = #tenon.schedule<tiled, rows = many>} {}

// -----

// expected-error @+1 {{expected ':'}}
module attributes {test.value = #tenon.layout<[4 1]>} {}

// -----

// expected-error @+1 {{a layout's offset cannot be negative}}
module attributes {test.value = #tenon.layout<[4:1] offset -1>} {}

// -----

// expected-error @+1 {{a layout's extents cannot be negative}}
module attributes {test.value = #tenon.layout<[-4:1]>} {}

// -----

// expected-error @+1 {{a factor of extent 1 must be left out}}
module attributes {test.value = #tenon.layout<[1:4][4:1]>} {}

// -----

// expected-error @+1 {{two contiguous factors must be written as one}}
module attributes {test.value = #tenon.layout<[2:4, 4:1]>} {}

// -----

// expected-error @+1 {{layout preferences need a result or an input}}
module attributes {test.value = #tenon.layout_preferences<or_vectors_of = 8>} {}

// -----

// expected-error @+1 {{or_vectors_of must be positive, and needs an input}}
module attributes {test.value = #tenon.layout_preferences<result = <[4:1]>, or_vectors_of = 8>} {}

// -----

// expected-error @+1 {{a place's position cannot be negative}}
module attributes {test.value = #tenon.place<arena -64>} {}

// -----

// expected-error @+1 {{each block must be ROWSxCOLUMNS, and be listed once}}
module attributes {test.value = #tenon.sparsity<"w", blocks [4 = 1]>} {}

// -----

// expected-error @+1 {{each block must be ROWSxCOLUMNS, and be listed once}}
module attributes {test.value = #tenon.sparsity<"w", blocks [4x1 = 1, 4x1 = 2]>} {}

// -----

// expected-error @+1 {{a sparsity needs at least one block}}
module attributes {test.value = #tenon.sparsity<"w", blocks []>} {}

// -----

// expected-error @+1 {{only one if it is forced}}
module attributes {test.value = #tenon.sparsity<"w", forced blocks [1x1 = 2, 2x1 = 1]>} {}

// -----

// expected-error @+1 {{a block's sides must be positive}}
module attributes {test.value = #tenon.sparsity<"w", blocks [4x0 = 1]>} {}

// -----

// expected-error @+1 {{a panel packing's width and groups must be positive}}
module attributes {test.value = #tenon.panel_packing<width = 0, groups = 1, storage = f32>} {}

// -----

// expected-error @+1 {{only i8 storage has a bias}}
module attributes {test.value = #tenon.panel_packing<width = 8, groups = 1, storage = f16, bias = 3>} {}

// -----

// expected-error @+1 {{a tile of 2 to 7}}
module attributes {test.value = #tenon.winograd_packing<width = 8, tile = 8>} {}

// -----

// expected-error @+1 {{every size of a BSR packing must be positive}}
module attributes {test.value = #tenon.bsr_packing<rows = 0, columns = 1, depth = 8, span = 4, parts = 1>} {}

// -----

// expected-error @+1 {{span must be a multiple of its rows}}
module attributes {test.value = #tenon.bsr_packing<rows = 4, columns = 1, depth = 8, span = 6, parts = 1>} {}

// -----

// expected-error @+1 {{unknown attribute `csr_packing` in dialect `tenon`}}
module attributes {test.value = #tenon.csr_packing<rows = 4>} {}
