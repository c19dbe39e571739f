// RUN: tenon-opt --propagate-quantization %s | FileCheck %s

// CHECK-LABEL: @cancels_across_a_view
// CHECK-NEXT: %[[Y:.*]] = tenon.transpose %arg0
// CHECK-NEXT: return %[[Y]]
func.func @cancels_across_a_view(%x: tensor<3x2xi8>) -> tensor<2x3xi8> {
  %s = tenon.constant dense<0.5> : tensor<1x1xf32>
  %z = tenon.constant dense<10> : tensor<1x1xi32>
  %a = tenon.dequantize %x scale %s zero %z {unsigned_input}
      : (tensor<3x2xi8>, tensor<1x1xf32>, tensor<1x1xi32>) -> tensor<3x2xf32>
  %t = tenon.transpose %a [1, 0] : tensor<3x2xf32> -> tensor<2x3xf32>
  %y = tenon.quantize %t scale %s zero %z {high = 255 : si32}
      : (tensor<2x3xf32>, tensor<1x1xf32>, tensor<1x1xi32>) -> tensor<2x3xi8>
  return %y : tensor<2x3xi8>
}

// CHECK-LABEL: @a_narrower_range_clips
// CHECK: tenon.dequantize
// CHECK: tenon.quantize
func.func @a_narrower_range_clips(%x: tensor<3xi8>) -> tensor<3xi8> {
  %s = tenon.constant dense<0.5> : tensor<1xf32>
  %z = tenon.constant dense<10> : tensor<1xi32>
  %a = tenon.dequantize %x scale %s zero %z {unsigned_input}
      : (tensor<3xi8>, tensor<1xf32>, tensor<1xi32>) -> tensor<3xf32>
  %y = tenon.quantize %a scale %s zero %z {high = 15 : si32}
      : (tensor<3xf32>, tensor<1xf32>, tensor<1xi32>) -> tensor<3xi8>
  return %y : tensor<3xi8>
}
