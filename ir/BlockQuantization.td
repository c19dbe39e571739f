// Block-quantised weights: small integers, the codes, with a scale and a zero point for each block
// of them along the depth of a product.

include "ir/Types.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

// Ops.td defines its methods.
def Fusible : OpInterface<"Fusible"> {
  let cppNamespace = "::tenon";
}

def BlockDequantizeOp : Tenon_Op<"block_dequantize", [Pure]> {
  let summary = "(code - zero) * scale, for a matrix whose rows are quantised in blocks";
  let description = [{
    The result is [N, K], and `scales` and `zeros` are [N, ceil(K / block)]. A row of `codes` has at
    least K integers of `bits`: one in each byte or, if it is `packed`, as many as fit, from the low
    bits up. Packed codes are unsigned. With `int8_activations`, a product with this weight may
    round its other operand to int8.

        %w = tenon.block_dequantize %codes, %scales, %zeros {bits = 4 : si64, packed, ...}
            : (tensor<8x32xi8>, tensor<8x2xf32>, tensor<8x2xf32>) -> tensor<8x64xf32>

    It launches nothing. The constant folder leaves it alone, and `pack-block-weights` replaces it.
  }];
  let arguments = (ins TensorWithExtentsOf<[I8]>:$codes, TensorWithExtentsOf<[F32]>:$scales,
                       TensorWithExtentsOf<[F32]>:$zeros, SI64Attr:$bits, SI64Attr:$block,
                       UnitAttr:$packed, UnitAttr:$signed_codes, UnitAttr:$int8_activations);
  let results = (outs TensorWithExtentsOf<[F32]>:$result);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
}

def BlockMatmulOp
    : Tenon_Op<"block_matmul", [Pure, IsolatedFromAbove, AttrSizedOperandSegments, Fusible]> {
  let summary = "[M, K] by a block-quantised weight of K by N, which is already packed";
  let description = [{
    `weight` is in the form of weights/BlockPacking.h, whose fields are attributes of this op.

    The activations are made from `input` in up to three steps:
    1. With `epsilon`, each row is normalised, as by `tenon.normalize`.
    2. The `prologue`, unless it is empty, takes each element and one of each of `others`.
    3. With `int8_activations`, each group of them (`BlockPacking::group`) is rounded to multiples
       of 1/127 of its largest magnitude, ties to even.

        %y = tenon.block_matmul %gate, %w and(%up) {bits = 4 : si64, ...}
            : (tensor<2x64xf32>, tensor<1x2x36xi32>, tensor<2x64xf32>) -> tensor<2x8xf32> first {
        ^bb0(%g: f32, %u: f32):
          %v = arith.mulf %g, %u : f32
          tenon.yield %v : f32
        }
  }];
  let arguments = (ins Tensor:$input, TensorWithExtentsOf<[I32]>:$weight, Variadic<Tensor>:$others,
                       Variadic<Tensor>:$extras, SI64Attr:$bits, SI64Attr:$block, SI64Attr:$width,
                       TypeAttr:$scale_type, OptionalAttr<TypeAttr>:$zero_type, F32Attr:$zero,
                       UnitAttr:$int8_activations, OptionalAttr<F32Attr>:$epsilon,
                       UnitAttr:$centered);
  let results = (outs Tensor:$result);
  let regions = (region MaxSizedRegion<1>:$prologue, MaxSizedRegion<1>:$epilogue);
  let assemblyFormat = [{
    $input `,` $weight (`and` `(` $others^ `)`)? (`with` `(` $extras^ `)`)? attr-dict `:`
    functional-type(operands, results) (`first` $prologue^)? (`then` $epilogue^)?
  }];
  let hasVerifier = 1;
}
