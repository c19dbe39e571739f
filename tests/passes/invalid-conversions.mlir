// RUN: tenon-opt --split-input-file --verify-diagnostics %s

func.func @main(%x: tensor<3xf32>) {
  // expected-error @+1 {{or i8 or i16 with a scale and a zero point}}
  %y = tenon.quantize %x : (tensor<3xf32>) -> tensor<3xi8>
  return
}

// -----

func.func @main(%x: tensor<3xf32>, %s: tensor<1xf32>, %z: tensor<1xi32>) {
  // expected-error @+1 {{needs a range that its result can hold}}
  %y = tenon.quantize %x scale %s zero %z {high = 256 : si32}
      : (tensor<3xf32>, tensor<1xf32>, tensor<1xi32>) -> tensor<3xi8>
  return
}

// -----

func.func @main(%x: tensor<3xi8>, %z: tensor<2xi32>) {
  // expected-error @+1 {{whose extents are its input's or 1}}
  %y = tenon.dequantize %x zero %z : (tensor<3xi8>, tensor<2xi32>) -> tensor<3xi32>
  return
}

// -----

func.func @main(%x: tensor<3xi8>, %z: tensor<1xi32>) {
  // expected-error @+1 {{needs to give i32 for integers with no scale}}
  %y = tenon.dequantize %x zero %z : (tensor<3xi8>, tensor<1xi32>) -> tensor<3xf32>
  return
}

// -----

func.func @main(%x: tensor<2x2xf32>) {
  // expected-error @+1 {{needs factors of 8 bits for its input to be unsigned}}
  %y = tenon.matmul %x, %x {unsigned_input} : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  return
}

// -----

func.func @main(%x: tensor<2x5xf32>) {
  // expected-error @+1 {{needs [..., N] to give [..., 2]}}
  %y = tenon.range %x : (tensor<2x5xf32>) -> tensor<2x1xf32>
  return
}
