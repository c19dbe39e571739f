// RUN: split-file %s %t
// RUN: not tenon-opt %t/matmul.mlir 2>&1 | FileCheck %s --check-prefix=MATMUL
// RUN: not tenon-opt %t/slice.mlir 2>&1 | FileCheck %s --check-prefix=SLICE
// RUN: not tenon-opt %t/body.mlir 2>&1 | FileCheck %s --check-prefix=BODY
// RUN: not tenon-opt --fuse %t/body.mlir 2>&1 | FileCheck %s --check-prefix=OPTION

// MATMUL: 'tenon.matmul' op needs [..., M, K] by [..., K, N] to give [..., M, N]
// SLICE: 'tenon.slice' op needs a range inside the input
// BODY: 'tenon.map' op needs a body that takes ('f32')
// OPTION: unknown option '--fuse'
// OPTION: --fuse-maps

//--- matmul.mlir
func.func @main(%x: tensor<2x3xf32>) {
  %y = tenon.matmul %x, %x : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

//--- slice.mlir
func.func @main(%x: tensor<4xf32>) {
  %y = tenon.slice %x from [1] by [2] : tensor<4xf32> -> tensor<3xf32>
  return
}

//--- body.mlir
func.func @main(%x: tensor<4xf32>) {
  %y = tenon.map ins(%x : tensor<4xf32>) -> tensor<4xi32> {
  ^bb0(%a: i32):
    tenon.yield %a : i32
  }
  return
}
