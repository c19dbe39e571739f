// The `host` dialect: the program that launches a model's kernels.

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Host_Dialect : Dialect {
  let name = "host";
  let cppNamespace = "::tenon::host";
  let description = [{
    A host program is a module of `func.func`s, made of these ops, `scf`, and integer `arith`. Its
    one public function is a variant's entry point. Every function returns an i32 status: 0, or
    a failure as runtime/ModuleAbi.h defines it. The same program is compiled for every target.

    ```mlir
    func.func @tenon_run_0(%call: !host.call) -> i32 {
      %x = host.input %call[0]
      %weights = host.weights %call
      %bytes = arith.constant 4096 : i64
      %w = host.offset %weights, %bytes
      %y = host.output %call[0]
      %tasks = arith.constant 8 : i64
      host.launch %call step 0 @matmul_128x64x64_0(%x, %w, %y) tasks %tasks
      %ok = arith.constant 0 : i32
      return %ok : i32
    }
    ```
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::func::FuncDialect",
                           "::mlir::scf::SCFDialect"];
  let useDefaultTypePrinterParser = 1;
}

def Call : TypeDef<Host_Dialect, "Call"> {
  let mnemonic = "call";
  let summary = "what the entry point is given: a `TenonCall` of runtime/ModuleAbi.h";
}

def Address : TypeDef<Host_Dialect, "Address"> {
  let mnemonic = "address";
  let summary = "a byte of the device's memory, which only kernels may read or write";
}

def Variable : TypeDef<Host_Dialect, "Variable"> {
  let mnemonic = "variable";
  let summary = "holds an i64 or an address";
}

class Host_Op<string mnemonic, list<Trait> traits = []> : Op<Host_Dialect, mnemonic, traits>;

//===--- Addresses --------------------------------------------------------------------------===//

class PortOp<string mnemonic> : Host_Op<mnemonic, [Pure]> {
  let arguments = (ins Call:$call, ConfinedAttr<I32Attr, [IntNonNegative]>:$index);
  let results = (outs Address:$result);
  let assemblyFormat = "$call `[` $index `]` attr-dict";
}

class BufferOp<string mnemonic> : Host_Op<mnemonic, [Pure]> {
  let arguments = (ins Call:$call);
  let results = (outs Address:$result);
  let assemblyFormat = "$call attr-dict";
}

def InputOp : PortOp<"input"> { let summary = "the start of one of the model's inputs"; }
def OutputOp : PortOp<"output"> { let summary = "the start of one of the model's outputs"; }
def WeightsOp : BufferOp<"weights"> { let summary = "the start of the module's weights"; }
def ArenaOp : BufferOp<"arena"> { let summary = "the start of the intermediate tensors' memory"; }

def OffsetOp : Host_Op<"offset", [Pure]> {
  let summary = "the address some bytes further on in the same buffer";
  let arguments = (ins Address:$base, I64:$bytes);
  let results = (outs Address:$result);
  let assemblyFormat = "$base `,` $bytes attr-dict";
}

//===--- Values -----------------------------------------------------------------------------===//

def DimensionOp : Host_Op<"dimension", [Pure]> {
  let summary = "the extent of one of the model's inputs along `dimension`";
  let arguments = (ins Call:$call, ConfinedAttr<I32Attr, [IntNonNegative]>:$input,
                       ConfinedAttr<I32Attr, [IntNonNegative]>:$dimension);
  let results = (outs I64:$result);
  let assemblyFormat = "$call `[` $input `]` `along` $dimension attr-dict";
}

def VariableOp : Host_Op<"variable"> {
  let summary = "a variable, which takes a value out of a branch, or from one trip to the next";
  let results = (outs Variable:$result);
  let assemblyFormat = "attr-dict";
}

def SetOp : Host_Op<"set"> {
  let summary = "gives a variable a value";
  let arguments = (ins Variable:$variable, AnyTypeOf<[I64, Address]>:$value);
  let assemblyFormat = "$variable `=` $value attr-dict `:` type($value)";
}

def GetOp : Host_Op<"get"> {
  let summary = "the value that a variable was given last";
  let arguments = (ins Variable:$variable);
  let results = (outs AnyTypeOf<[I64, Address]>:$result);
  let assemblyFormat = "$variable attr-dict `:` type($result)";
}

//===--- Ops that may leave the function, from any depth of loops and branches --------------===//

def LaunchOp : Host_Op<"launch", [AttrSizedOperandSegments]> {
  let summary = "runs tasks 0 to `tasks` - 1 of a kernel, after all earlier launches";
  let description = [{
    `step` indexes the variant's kernels in the manifest, and may be launched any number of times.
    `tasks` may be 0, and is not negative. If the launch fails, the function returns 1 + `step`.
    An OpenCL device only queues the kernel, so its failed checks show when the run ends.

    A program with open sizes passes the kernel's `sizes`, and names the calling thread's `scratch`.
  }];
  let arguments = (ins Call:$call, ConfinedAttr<I32Attr, [IntNonNegative]>:$step,
                       FlatSymbolRefAttr:$kernel, Variadic<Address>:$arguments, I64:$tasks,
                       Variadic<I64>:$sizes, Optional<Address>:$scratch);
  let assemblyFormat = [{
    $call `step` $step $kernel `` `(` $arguments `)` (`sizes` `(` $sizes^ `)`)? `tasks` $tasks
    (`scratch` $scratch^)? attr-dict
  }];
  let hasVerifier = 1;
}

def CheckOp : Host_Op<"check"> {
  let summary = "returns `status` from the function, unless it is 0";
  let arguments = (ins I32:$status);
  let assemblyFormat = "$status attr-dict";
  let hasVerifier = 1;
}

def RequireOp : Host_Op<"require"> {
  let summary = "notes the three numbers and returns `status`, unless `low` <= `value` <= `high`";
  let arguments = (ins Call:$call, I64:$value, I64:$low, I64:$high, I32Attr:$status);
  let assemblyFormat = "$call `,` $value `from` $low `to` $high `else` $status attr-dict";
}

def PollOp : Host_Op<"poll"> {
  let summary = "returns TENON_CANCELLED if the caller has cancelled the run";
  let arguments = (ins Call:$call);
  let assemblyFormat = "$call attr-dict";
}

//===--- Requests to the caller's `TenonMemory`: each returns TENON_REFUSED if that fails ---===//

def AskOutputOp : Host_Op<"ask_output"> {
  let summary = "the memory for one of the model's outputs, which has `shape`";
  let arguments = (ins Call:$call, ConfinedAttr<I32Attr, [IntNonNegative]>:$index,
                       Variadic<I64>:$shape);
  let results = (outs Address:$result);
  let assemblyFormat = "$call `[` $index `]` `shape` `(` $shape `)` attr-dict";
}

def UpdateOp : Host_Op<"update"> {
  let summary = "as `ask_output`, for an output of the state that stays in its input's memory";
  let description = [{
    Of what that holds, the run overwrites at most the bytes from `begin` to `end`.
  }];
  let arguments = (ins Call:$call, ConfinedAttr<I32Attr, [IntNonNegative]>:$index, I64:$begin,
                       I64:$end, Variadic<I64>:$shape);
  let results = (outs Address:$result);
  let assemblyFormat = [{
    $call `[` $index `]` `shape` `(` $shape `)` `writing` $begin `to` $end attr-dict
  }];
}

def ReserveOp : Host_Op<"reserve"> {
  let summary = "the start of arena number `arena`, with room for `bytes` and its first `kept` intact";
  let arguments = (ins Call:$call, I64:$arena, I64:$bytes, I64:$kept);
  let results = (outs Address:$result);
  let assemblyFormat = "$call `[` $arena `]` `bytes` $bytes `keeping` $kept attr-dict";
}

def ReserveScratchOp : Host_Op<"reserve_scratch"> {
  let summary = "the calling thread's scratch, once every thread's has room for `bytes`";
  let arguments = (ins Call:$call, I64:$bytes);
  let results = (outs Address:$result);
  let assemblyFormat = "$call `bytes` $bytes attr-dict";
}

def ReadOp : Host_Op<"read"> {
  let summary = "the unsigned integer of 1 or 8 `bytes` that earlier launches left at `address`";
  let arguments = (ins Call:$call, Address:$address, I32Attr:$bytes);
  let results = (outs I64:$result);
  let assemblyFormat = "$call `,` $address `bytes` $bytes attr-dict";
}
