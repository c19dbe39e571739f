// The ops of the `tenon` dialect: the few tensor primitives that every ONNX operator lowers to.

include "ir/Types.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Combiner : I32EnumAttr<"Combiner", "how a reduction joins two elements", [
    I32EnumAttrCase<"Sum", 0, "sum">, I32EnumAttrCase<"Product", 1, "product">,
    I32EnumAttrCase<"Max", 2, "max">, I32EnumAttrCase<"Min", 3, "min">]> {
  let cppNamespace = "::tenon";
}

def Fusible : OpInterface<"Fusible"> {
  let cppNamespace = "::tenon";
  let description = [{
    An op that can apply an elementwise epilogue to each value before it stores it. The region is
    empty, or takes that value and one element of each of `extras`: the epilogue's own operands,
    such as a bias, which have the result's shape.
  }];
  let methods = [
    InterfaceMethod<"", "::mlir::Operation::operand_range", "getExtras">,
    InterfaceMethod<"", "::mlir::MutableOperandRange", "getExtrasMutable">,
    InterfaceMethod<"", "::mlir::Region &", "getEpilogue">];
}

//===--- Data and views: these launch nothing ---------------------------------------------===//

def ConstantOp : Tenon_Op<"constant", [Pure, AllTypesMatch<["value", "result"]>]> {
  let summary = "a weight; large ones live in resource blobs (see weights/Constants.h)";
  let arguments = (ins ElementsAttr:$value, OptionalAttr<StrAttr>:$name);
  let results = (outs Tensor:$result);
  let assemblyFormat = "attr-dict $value";
}

class ViewOp<string mnemonic, dag attributes = (ins), string format = "">
    : Tenon_Op<mnemonic, [Pure, SameOperandsAndResultElementType]> {
  let arguments = !con((ins Tensor:$input), attributes);
  let results = (outs Tensor:$result);
  let assemblyFormat = "$input " # format # " attr-dict `:` type($input) `->` type($result)";
  let hasVerifier = 1;
}

def ReshapeOp : ViewOp<"reshape"> {
  let summary = "the same elements, in row-major order, under another shape";
}

def TransposeOp : ViewOp<"transpose", (ins DenseI64ArrayAttr:$permutation), "$permutation"> {
  let summary = "dimension d of the result is dimension `permutation[d]` of the input";
}

def SliceOp : ViewOp<"slice", (ins ExtentsAttr:$starts, DenseI64ArrayAttr:$steps),
                     "`from` custom<Extents>($starts) `by` $steps"> {
  let summary = "result[i] = input[starts + i * steps]; a step may be negative";
}

def BroadcastOp : ViewOp<"broadcast"> {
  let summary = "repeats dimensions of extent 1; the rank stays";
}

def ConcatOp : Tenon_Op<"concat", [Pure, SameOperandsAndResultElementType]> {
  let summary = "joins tensors along `axis`; their producers write into the result";
  let arguments = (ins Variadic<Tensor>:$inputs, I64Attr:$axis);
  let results = (outs Tensor:$result);
  let assemblyFormat = "$inputs `along` $axis attr-dict `:` functional-type($inputs, $result)";
  let hasVerifier = 1;
}

def PackedOp : Tenon_Op<"packed", [Pure]> {
  let summary = "a weight in the format that its kernel's `tenon.packing` names";
  let arguments = (ins Tensor:$data);
  let results = (outs Tensor:$result);
  let assemblyFormat = "$data attr-dict `:` type($data) `->` type($result)";
}

def BsrOp : Tenon_Op<"bsr", [Pure]> {
  let summary = "a block-sparse weight; a matmul that takes one is a sparse matmul";
  let description = [{
    The result is K x N, and a block is `block[0]` output features (N) by `block[1]` input features
    (K). weights/Packing.h gives the meaning of the three arrays.

        %w = tenon.bsr %values, %columns, %starts blocks [4, 1]
            : (tensor<40xf32>, tensor<10xi32>, tensor<3xi32>) -> tensor<16x8xf32>
  }];
  let arguments = (ins Tensor:$values, Tensor:$columns, Tensor:$starts, DenseI64ArrayAttr:$block);
  let results = (outs Tensor:$result);
  let assemblyFormat = [{
    $values `,` $columns `,` $starts `blocks` $block attr-dict `:` functional-type(operands, results)
  }];
}

//===--- Kernels with a scalar body -------------------------------------------------------===//

def MapOp : Tenon_Op<"map", [Pure, IsolatedFromAbove, AttrSizedOperandSegments]> {
  let summary = "computes each element of the result on its own";
  let description = [{
    `inputs` have the result's shape, and the body takes one element of each. `tables` are indexed
    operands: the body takes each whole, and reads it at indices that it computes. Gathers, pads and
    resizes are written so.

        %y = tenon.map ins(%x : tensor<4xi64>) tables(%t : tensor<9xf32>) -> tensor<4xf32> {
        ^bb0(%i: i64, %table: tensor<9xf32>):
          %v = tenon.read %table[%i] : tensor<9xf32>
          tenon.yield %v : f32
        }
  }];
  let arguments = (ins Variadic<Tensor>:$inputs, Variadic<Tensor>:$tables);
  let results = (outs Tensor:$result);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    (`ins` `(` $inputs^ `:` type($inputs) `)`)? (`tables` `(` $tables^ `:` type($tables) `)`)?
    `->` type($result) attr-dict-with-keyword $body
  }];
  let hasVerifier = 1;
}

def ProgramOp : Tenon_Op<"program", [Pure, IsolatedFromAbove]> {
  let summary = "a loop kernel: runs a sequential body at each point of a grid, as in a scan or a sort";
  let description = [{
    The body takes the indexed operands (`tables`) and then the results, whole. It must write every
    element of a result that is used, and may read back what it wrote. Points of the grid run in
    any order, and must not touch the same element of a result.
  }];
  let arguments = (ins Variadic<Tensor>:$tables, ExtentsAttr:$grid);
  let results = (outs Variadic<Tensor>:$outputs);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    `(` $tables `)` `over` custom<Extents>($grid) `:` functional-type($tables, $outputs)
    attr-dict-with-keyword $body
  }];
  let hasVerifier = 1;
}

def IndexOp : Tenon_Op<"index", [Pure]> {
  let summary = "the position along `dimension` of the enclosing map's result or program's grid";
  let arguments = (ins I64Attr:$dimension);
  let results = (outs I64:$result);
  let assemblyFormat = "$dimension attr-dict";
}

def ExtentOp : Tenon_Op<"extent", [Pure]> {
  let summary = "the value that an extent has at run time";
  let arguments = (ins ExtentAttr:$value);
  let results = (outs I64:$result);
  let assemblyFormat = "$value attr-dict";
}

class HasElementOf<string scalar> : TypesMatchWith<"the scalar is an element of the table", "table",
    scalar, "::llvm::cast<::mlir::ShapedType>($_self).getElementType()">;

def ReadOp : Tenon_Op<"read", [MemoryEffects<[MemRead]>, HasElementOf<"result">]> {
  let summary = "one element of a table; the indices must be in range";
  let arguments = (ins Tensor:$table, Variadic<I64>:$indices);
  let results = (outs Element:$result);
  let assemblyFormat = "$table `[` $indices `]` attr-dict `:` type($table)";
  let hasVerifier = 1;
}

def WriteOp : Tenon_Op<"write", [MemoryEffects<[MemWrite]>, HasElementOf<"value">]> {
  let summary = "sets one element of a program's result; the indices must be in range";
  let arguments = (ins Element:$value, Tensor:$table, Variadic<I64>:$indices);
  let assemblyFormat = "$value `,` $table `[` $indices `]` attr-dict `:` type($table)";
  let hasVerifier = 1;
}

def CheckOp : Tenon_Op<"check", [MemoryEffects<[MemWrite]>]> {
  let summary = "fails the run with `message` unless `condition` holds";
  let description = [{
    The kernel goes on to its end either way, so an index that is checked is also clamped.
  }];
  let arguments = (ins I1:$condition, StrAttr:$message);
  let assemblyFormat = "$condition `,` $message attr-dict";
}

def YieldOp : Tenon_Op<"yield", [Pure, Terminator]> {
  let summary = "ends a scalar body";
  let arguments = (ins Optional<Element>:$value);
  let assemblyFormat = "($value^ `:` type($value))? attr-dict";
}

//===--- Named kernels; each decomposes into maps -----------------------------------------===//

class FusibleOp<string mnemonic, dag own, string format, dag optional = (ins)>
    : Tenon_Op<mnemonic, [Pure, IsolatedFromAbove, Fusible]> {
  let arguments = !con(own, (ins Variadic<Tensor>:$extras), optional);
  let results = (outs Tensor:$result);
  let regions = (region MaxSizedRegion<1>:$epilogue);
  let assemblyFormat = format # [{ (`with` `(` $extras^ `)`)? attr-dict `:`
      functional-type(operands, results) (`then` $epilogue^)?}];
  let hasVerifier = 1;
}

def MatmulOp : FusibleOp<"matmul", (ins Tensor:$lhs, Tensor:$rhs), "$lhs `,` $rhs",
                         (ins UnitAttr:$unsigned_input)> {
  let summary = "[..., M, K] by [..., K, N], with equal batch dimensions";
  let description = [{
        %y = tenon.matmul %x, %w with(%bias)
            : (tensor<2x8xf32>, tensor<8x4xf32>, tensor<2x4xf32>) -> tensor<2x4xf32> then {
        ^bb0(%sum: f32, %b: f32):
          %v = arith.addf %sum, %b : f32
          tenon.yield %v : f32
        }

    Operands of 8 bits give exact sums in i32. They are signed, but for the first if it has
    `unsigned_input`.
  }];
}

def ConvOp : FusibleOp<"conv",
    (ins Tensor:$input, Tensor:$weight, DenseI64ArrayAttr:$strides,
         DenseI64ArrayAttr:$dilations, DenseI64ArrayAttr:$pads, I64Attr:$groups),
    "$input `,` $weight",
    (ins UnitAttr:$unsigned_input, DefaultValuedOptionalAttr<I64Attr, "0">:$pad_value)> {
  let summary = "[N, C, spatial...] by [O, C / groups, window...], without a bias";
  let description = [{
    `pads` is the padding before each spatial dimension; the result's shape implies the rest.
    Operands of 8 bits are as in `tenon.matmul`, and their padding holds `pad_value`.
  }];
}

def PoolOp : FusibleOp<"pool",
    (ins Combiner:$combiner, Tensor:$input, DenseI64ArrayAttr:$window, DenseI64ArrayAttr:$strides,
         DenseI64ArrayAttr:$dilations, DenseI64ArrayAttr:$pads),
    "$combiner $input"> {
  let summary = "reduces windows of [N, C, spatial...]";
  let description = [{
    `pads` is as in `tenon.conv`, and positions outside the input are skipped. An average is a sum
    and a map that divides. Integers compare as signed, and a NaN wins every comparison.
  }];
}

def ReduceOp : FusibleOp<"reduce", (ins Combiner:$combiner, Tensor:$input, I64Attr:$axis),
                         "$combiner $input `along` $axis"> {
  let summary = "reduces one dimension to extent 1, combining as `tenon.pool` does";
}

def SoftmaxOp : FusibleOp<"softmax", (ins FloatTensor:$input, I64Attr:$axis),
                          "$input `along` $axis"> {
  let summary = "exp(x - max) / sum along one dimension";
}

def NormalizeOp : FusibleOp<"normalize",
    (ins FloatTensor:$input, I64Attr:$axis, F32Attr:$epsilon, BoolAttr:$centered),
    "$input `along` $axis"> {
  let summary = "(x - mean) / sqrt(variance + epsilon) along one dimension";
  let description = [{
    The mean counts as 0 unless `centered`. Scale and bias are a map that follows.
  }];
}

def AttentionOp : Tenon_Op<"attention", [Pure, IsolatedFromAbove, AttrSizedOperandSegments]> {
  let summary = "softmax(score(query * keys)) * values, without storing the scores";
  let description = [{
    `query` is [..., H, M, D], `keys` [..., K, D, L] and `values` [..., K, L, E]. Each of the K key
    heads serves H / K query heads in a row. Matrices have no heads. `score` is the epilogue of the
    first matmul, and `extras` are [..., H, M, L]. With `zero_nan`, a row whose softmax is NaN, as a
    fully masked one is, has probabilities of 0.

    The rest is for decoders, and all heads share what has no H:
    - A query sees only the keys from `starts` to before `ends`, which are [..., M] and are clamped
      to the keys. If it sees none, its result is 0. Keys and values that no query sees may hold
      anything.
    - `sinks` [H] are the scores of one more key, whose value is 0.
    - `cosines` and `sines` [..., M, P] first rotate P pairs of the query's features: i and i + P,
      or if `interleaved` 2i and 2i + 1.
    - With `half_float`, keys and values are of that type, or its bits.

        %y = tenon.attention %q, %k, %v until %ends : (tensor<6x1x8xf32>, tensor<2x8x5xf32>,
            tensor<2x5x8xf32>, tensor<1xi64>) -> tensor<6x1x8xf32>
  }];
  let arguments = (ins FloatTensor:$query, Tensor:$keys, Tensor:$values,
                       Optional<TensorWithExtentsOf<[I64]>>:$starts,
                       Optional<TensorWithExtentsOf<[I64]>>:$ends, Optional<FloatTensor>:$sinks,
                       Optional<FloatTensor>:$cosines, Optional<FloatTensor>:$sines,
                       Variadic<Tensor>:$extras, UnitAttr:$zero_nan, UnitAttr:$interleaved,
                       OptionalAttr<TypeAttr>:$half_float);
  let results = (outs FloatTensor:$result);
  let regions = (region MaxSizedRegion<1>:$score);
  let builders = [
    OpBuilder<(ins "::mlir::Type":$result, "::mlir::Value":$query, "::mlir::Value":$keys,
                   "::mlir::Value":$values, "bool":$zeroNan, "::mlir::ValueRange":$extras), [{
      build($_builder, $_state, result, query, keys, values, {}, {}, {}, {}, {}, extras, zeroNan,
            false, {});
    }]>];
  let assemblyFormat = [{
    $query `,` $keys `,` $values (`from` $starts^)? (`until` $ends^)? (`sinks` $sinks^)?
    (`cosines` $cosines^)? (`sines` $sines^)? (`with` `(` $extras^ `)`)? attr-dict `:`
    functional-type(operands, results) (`score` $score^)?
  }];
  let hasVerifier = 1;
}
