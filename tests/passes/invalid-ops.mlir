// RUN: tenon-opt --split-input-file --verify-diagnostics %s

// The shape rules of the ops.

func.func @main(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{needs as many elements out as in}}
  %y = tenon.reshape %x : tensor<2x3xf32> -> tensor<5xf32>
  return
}

// -----

func.func @main(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{needs a permutation that gives the result's shape}}
  %y = tenon.transpose %x [1, 0] : tensor<2x3xf32> -> tensor<2x3xf32>
  return
}

// -----

func.func @main(%x: tensor<4xf32>) {
  // expected-error @+1 {{'tenon.slice' op needs a range inside the input}}
  %y = tenon.slice %x from [1] by [2] : tensor<4xf32> -> tensor<3xf32>
  return
}

// -----

func.func @main(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{needs equal ranks, and only extents of 1 to grow}}
  %y = tenon.broadcast %x : tensor<2x3xf32> -> tensor<4x3xf32>
  return
}

// -----

func.func @main(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{needs inputs that tile the result}}
  %y = tenon.concat %x, %x along 0 : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x6xf32>
  return
}

// -----

func.func @main(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{needs inputs of the result's shape}}
  %y = tenon.map ins(%x : tensor<2x3xf32>) -> tensor<6xf32> {
  ^bb0(%a: f32):
    tenon.yield %a : f32
  }
  return
}

// -----

func.func @main(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{'tenon.map' op needs a body that takes ('f32')}}
  %y = tenon.map ins(%x : tensor<2x3xf32>) -> tensor<2x3xi32> {
  ^bb0(%a: i32):
    tenon.yield %a : i32
  }
  return
}

// -----

func.func @main(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{needs a body that yields the result's element type}}
  %y = tenon.map ins(%x : tensor<2x3xf32>) -> tensor<2x3xi32> {
  ^bb0(%a: f32):
    tenon.yield %a : f32
  }
  return
}

// -----

func.func @main(%x: tensor<2x3xf32>, %i: i64) {
  // expected-error @+1 {{needs one index for each dimension}}
  %y = tenon.read %x[%i] : tensor<2x3xf32>
  return
}

// -----

func.func @main(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{'tenon.matmul' op needs [..., M, K] by [..., K, N] to give [..., M, N]}}
  %y = tenon.matmul %x, %x : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @main(%x: tensor<1x2x4xf32>) {
  // expected-error @+1 {{needs channels and window attributes that agree with its shapes}}
  %y = tenon.conv %x, %x {strides = array<i64: 1>, dilations = array<i64: 1>,
      pads = array<i64: 0>, groups = 2} : (tensor<1x2x4xf32>, tensor<1x2x4xf32>) -> tensor<1x1x1xf32>
  return
}

// -----

func.func @main(%x: tensor<1x2x4xf32>) {
  // expected-error @+1 {{needs channels and window attributes that agree with its shapes}}
  %y = tenon.pool max %x {window = array<i64: 1, 1>, strides = array<i64: 1>, dilations = array<i64: 1>,
      pads = array<i64: 0>} : (tensor<1x2x4xf32>) -> tensor<1x2x4xf32>
  return
}

// -----

func.func @main(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{needs a result of extent 1 along an axis of the input}}
  %y = tenon.reduce sum %x along 0 : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @main(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{needs an axis of the input, and its shape}}
  %y = tenon.softmax %x along 2 : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @main(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{needs an epilogue}}
  %y = tenon.softmax %x along 1 with(%x) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @main(%x: tensor<2x3xf32>, %b: tensor<3xf32>) {
  // expected-error @+1 {{needs extras of the shape that the epilogue sees}}
  %y = tenon.softmax %x along 1 with(%b) : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2x3xf32> then {
  ^bb0(%a: f32, %c: f32):
    tenon.yield %a : f32
  }
  return
}

// -----

func.func @main(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{needs [..., M, D], [..., D, L] and [..., L, E] to give [..., M, E]}}
  %y = tenon.attention %x, %x, %x : (tensor<2x3xf32>, tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}
