// The op of tensor expressions: a reduction over explicit axes, whose operands are read at affine
// indices. passes/compute/ turns it into a matmul, a convolution or the like where it is one.

include "ir/Ops.td"

def ComputeOp : Tenon_Op<"compute", [Pure, IsolatedFromAbove, AttrSizedOperandSegments, Fusible]> {
  let summary = "combines a term for each point of some reduction axes, at each element";
  let description = [{
    The axes are the result's dimensions, and then those of `reduction`. At each point the body
    gives one term, from an element of each of `inputs`. It may also ask for the point with
    `tenon.index`, and read `tables` as a map does. It has no loops.

    Each dimension of each input has an index: one of `offsets`, plus a multiple of each axis, from
    a row of `coefficients`. It must be in range, unless the input has a number in `fills`, which
    is then what lies outside. A min-plus product of [m, k] and [k, n] is:

        %y = tenon.compute min over [8] ins(%a, %b) at [0, 0, 0, 0]
            by [1, 0, 0,  0, 0, 1,  0, 0, 1,  0, 1, 0] fills [unit, unit]
            : (tensor<2x8xf32>, tensor<8x4xf32>) -> tensor<2x4xf32> {
        ^bb0(%x: f32, %w: f32):
          %term = arith.addf %x, %w : f32
          tenon.yield %term : f32
        }
  }];
  let arguments = (ins Combiner:$combiner, ExtentsAttr:$reduction, Variadic<Tensor>:$inputs,
                       ExtentsAttr:$offsets, DenseI64ArrayAttr:$coefficients, ArrayAttr:$fills,
                       Variadic<Tensor>:$tables, Variadic<Tensor>:$extras);
  let results = (outs Tensor:$result);
  let regions = (region SizedRegion<1>:$body, MaxSizedRegion<1>:$epilogue);
  let assemblyFormat = [{
    $combiner `over` custom<Extents>($reduction) `ins` `(` $inputs `)`
    `at` custom<Extents>($offsets) `by` $coefficients `fills` $fills
    (`tables` `(` $tables^ `)`)? (`with` `(` $extras^ `)`)? attr-dict `:`
    functional-type(operands, results) $body (`then` $epilogue^)?
  }];
  let hasVerifier = 1;
}
