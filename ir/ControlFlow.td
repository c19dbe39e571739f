// The ops that the host program carries out itself, between kernels: checks of sizes, sizes that
// come from data, branches and loops.
//
// A private function belongs to the one op that calls it.
//
// A symbol has one meaning in the whole module, and gets its value in one place:
// - at a `tenon.size`;
// - as the counter of a `tenon.loop`;
// - or at the first dimension of a function's arguments, or of the results of a `tenon.if` or a
//   `tenon.loop`, that is just that symbol, and where it has no value yet. It takes the size of the
//   tensor that arrives there. So the model's inputs give its open dimensions, two branches may
//   differ in shape, and a carried value may grow.
// Any other dimension of those is checked at run time against the tensor that arrives.
// No op that uses a symbol may move above that place, or above a `tenon.require` of it.

include "ir/Types.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def RequireOp : Tenon_Op<"require", [MemoryEffects<[MemWrite]>]> {
  let summary = "ends the run with `message` unless `low` <= `value` <= `high`";
  let description = [{
    The runtime puts the three numbers in place of `{value}`, `{low}` and `{high}` in the message,
    and `{{` is a brace. The op's location names the node.

        tenon.require <#seq> from <0> to <512>, "the length is {value}, and at most {high} fits"
  }];
  let arguments = (ins ExtentAttr:$value, ExtentAttr:$low, ExtentAttr:$high, StrAttr:$message);
  let assemblyFormat = "$value `from` $low `to` $high `,` $message attr-dict";
}

def SizeOp : Tenon_Op<"size", [MemoryEffects<[MemWrite]>]> {
  let summary = "gives `symbol` the value of the one element of `input`";
  let description = [{
    The run ends with `message`, which is as in `tenon.require`, if that is outside the symbol's
    range.
  }];
  let arguments = (ins TensorWithExtentsOf<[I64]>:$input, ExtentAttr:$symbol, StrAttr:$message);
  let assemblyFormat = "$symbol `=` $input `,` $message attr-dict `:` type($input)";
  let hasVerifier = 1;
}

def BranchOp : Tenon_Op<"if", [AttrSizedOperandSegments, MemoryEffects<[MemWrite]>]> {
  let summary = "calls one of two functions with `inputs`, and gives its results";
  let description = [{
    It calls `then_function` if the one element of `condition`, or else the extent `test`, is not 0.
  }];
  let arguments = (ins Optional<TensorWithExtentsOf<[I8]>>:$condition,
                       OptionalAttr<ExtentAttr>:$test, Variadic<Tensor>:$inputs,
                       FlatSymbolRefAttr:$then_function, FlatSymbolRefAttr:$else_function);
  let results = (outs Variadic<Tensor>:$outputs);
  let assemblyFormat = [{
    ($condition^)? (`test` $test^)? `then` $then_function `else` $else_function `(` $inputs `)`
    attr-dict `:` functional-type(operands, results)
  }];
  let hasVerifier = 1;
}

def LoopOp : Tenon_Op<"loop", [AttrSizedOperandSegments, MemoryEffects<[MemWrite]>]> {
  let summary = "calls `body` until `trips` calls are made or the condition is 0, whichever is given";
  let description = [{
    The body takes the carried values, which start as `initial`, and then `inputs`. In it, the symbol
    `counter` is the number of calls before, so a slice that starts there is a free view. It gives
    the next condition if the loop has one, the next carried values, and then its scan outputs.

    The results are the last carried values, and then each scan output stacked along a new first
    dimension. Its extent is `trips` if there is no condition, and otherwise a symbol of its own.
    A result of the same rank as the body's scan output is their concatenation along the first
    dimension instead, so the parts may differ in length.
  }];
  let arguments = (ins Optional<TensorWithExtentsOf<[I8]>>:$condition,
                       OptionalAttr<ExtentAttr>:$trips, ExtentAttr:$counter,
                       Variadic<Tensor>:$initial, Variadic<Tensor>:$inputs,
                       FlatSymbolRefAttr:$body);
  let results = (outs Variadic<Tensor>:$outputs);
  let assemblyFormat = [{
    $body `(` $inputs `)` `counting` $counter (`to` $trips^)? (`while` $condition^)?
    `carrying` `(` $initial `)` attr-dict `:` functional-type(operands, results)
  }];
  let hasVerifier = 1;
}
