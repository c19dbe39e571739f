// RUN: tenon-opt --fold-requantization %s | FileCheck %s

// (x - 10) * 0.5 / 2 is x * 0.25 - 2.5, and the ReLU stops at the zero point.
// CHECK-LABEL: @relu
// CHECK-DAG: dense<2.500000e-01>
// CHECK-DAG: dense<-2.500000e+00>
// CHECK-NOT: arith.maximumf
// CHECK: tenon.quantize {{.*}} {high = 255 : si32, low = 10 : si32}
func.func @relu(%x: tensor<3xi8>) -> tensor<3xi8> {
  %half = tenon.constant dense<0.5> : tensor<1xf32>
  %two = tenon.constant dense<2.0> : tensor<1xf32>
  %z = tenon.constant dense<10> : tensor<1xi32>
  %a = tenon.dequantize %x scale %half zero %z {unsigned_input}
      : (tensor<3xi8>, tensor<1xf32>, tensor<1xi32>) -> tensor<3xf32>
  %r = tenon.map ins(%a : tensor<3xf32>) -> tensor<3xf32> {
  ^bb0(%e: f32):
    %zero = arith.constant 0.0 : f32
    %v = arith.maximumf %e, %zero : f32
    tenon.yield %v : f32
  }
  %y = tenon.quantize %r scale %two zero %z {high = 255 : si32}
      : (tensor<3xf32>, tensor<1xf32>, tensor<1xi32>) -> tensor<3xi8>
  return %y : tensor<3xi8>
}

// CHECK-LABEL: @floats_are_still_divided
// CHECK: tenon.quantize %arg0
func.func @floats_are_still_divided(%x: tensor<3xf32>) -> tensor<3xi8> {
  %s = tenon.constant dense<3.0> : tensor<1xf32>
  %z = tenon.constant dense<10> : tensor<1xi32>
  %y = tenon.quantize %x scale %s zero %z {high = 255 : si32}
      : (tensor<3xf32>, tensor<1xf32>, tensor<1xi32>) -> tensor<3xi8>
  return %y : tensor<3xi8>
}
