// RUN: tenon-opt --pass-pipeline='builtin.module(func.func(eliminate-dead-code))' %s | FileCheck %s
// RUN: tenon-opt --pass-pipeline='builtin.module(func.func(eliminate-common-code))' %s | FileCheck %s
// RUN: cat %s | tenon-opt --eliminate-dead-code | FileCheck %s

// RUN: tenon-opt --help | FileCheck %s --check-prefix=HELP
// HELP: --fuse-maps - Fuse maps into the maps that use them
// HELP: --band-rows - The former name of --tile-and-fuse-rows

// RUN: not tenon-opt --fuse-map %s 2>&1 | FileCheck %s --check-prefix=OPTION
// OPTION: Unknown command line argument '--fuse-map'

// RUN: not tenon-opt --target=z80 %s 2>&1 | FileCheck %s --check-prefix=TARGET
// TARGET: unknown target 'z80'

// RUN: not tenon-opt %t.missing.mlir 2>&1 | FileCheck %s --check-prefix=MISSING
// MISSING: cannot open input file

// RUN: not tenon-opt --pack-weights %s 2>&1 | FileCheck %s --check-prefix=BUG
// BUG: error: a bug in Tenon: {{.*}} (PackWeights.cpp:

// CHECK-LABEL: func.func private @a_declaration
func.func private @a_declaration(tensor<4x4xf32>)

// CHECK-LABEL: func.func @first
// CHECK-NEXT: return
func.func @first(%x: tensor<4x4xf32>) {
  %unused = tenon.transpose %x [1, 0] : tensor<4x4xf32> -> tensor<4x4xf32>
  return
}

// No schedule would ask to pack a weight that is not a constant.
// CHECK-LABEL: func.func @second
// CHECK-NEXT: return
func.func @second(%x: tensor<4x4xf32>) {
  %unused = tenon.matmul %x, %x {tenon.packing = #tenon.panel_packing<width = 4, groups = 1, storage = f32>}
      : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}
