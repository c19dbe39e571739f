// Conversions between float32 and the narrow types that stand for it: quantised integers and half
// floats. The two launch nothing: passes/quantization/ makes integer kernels and maps of them.
//
// A scale (f32) and a zero point (i32) have the rank of their tensor, and along each dimension
// either its extent or 1. Half floats have neither.

include "ir/Types.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class ConversionOp<string mnemonic, dag attributes>
    : Tenon_Op<mnemonic, [Pure, AttrSizedOperandSegments]> {
  let arguments = !con((ins Tensor:$input, Optional<TensorWithExtentsOf<[F32]>>:$scale,
                            Optional<TensorWithExtentsOf<[I32]>>:$zero), attributes);
  let results = (outs Tensor:$result);
  let assemblyFormat = [{
    $input (`scale` $scale^)? (`zero` $zero^)? attr-dict `:` functional-type(operands, results)
  }];
  let hasVerifier = 1;
}

def QuantizeOp : ConversionOp<"quantize", (ins DefaultValuedOptionalAttr<SI32Attr, "0">:$low,
                                               DefaultValuedOptionalAttr<SI32Attr, "0">:$high)> {
  let summary = "clamp(round(input / scale) + zero, low, high), or the nearest half float";
  let description = [{
    Ties round to even, and NaN gives `low`. The integers have 8 or 16 bits, and the range says
    whether they are signed.

        %q = tenon.quantize %x scale %s zero %z {high = 255 : si32}
            : (tensor<2x8xf32>, tensor<1x1xf32>, tensor<1x1xi32>) -> tensor<2x8xi8>
  }];
}

def DequantizeOp : ConversionOp<"dequantize", (ins UnitAttr:$unsigned_input)> {
  let summary = "(input - zero) * scale, or the float32 that equals a half float";
  let description = [{
    Without a scale, the result is the difference itself, in i32. The constant folder leaves this
    op alone, so that a weight keeps its type until the kernel that reads it is known.

        %w = tenon.dequantize %q scale %s zero %z
            : (tensor<8x4xi8>, tensor<1x4xf32>, tensor<1x1xi32>) -> tensor<8x4xf32>
  }];
}

class RangesOp<string mnemonic> : Tenon_Op<mnemonic, [Pure]> {
  let arguments = (ins TensorWithExtentsOf<[F32]>:$input);
  let results = (outs TensorWithExtentsOf<[F32]>:$result);
  let assemblyFormat = "$input attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
}

def RangeOp : RangesOp<"range"> {
  let summary = "the least and the greatest of 0 and the elements along the last dimension";
  let description = [{
    This one is a kernel. Dynamic quantisation starts with it. Whether a NaN counts is left open.

        %r = tenon.range %x : (tensor<4x8xf32>) -> tensor<4x2xf32>
  }];
}

def PartialRangesOp : RangesOp<"partial_ranges"> {
  let summary = "the ranges of some parts of a kernel's result, which between them have all of it";
  let description = [{
    It launches nothing. The kernel gets this result as one more argument, and each of its tasks
    fills a row with the range of what it has stored. The other rows hold 0.

        %r = tenon.partial_ranges %y : (tensor<4x8xf32>) -> tensor<32x2xf32>
  }];
}
