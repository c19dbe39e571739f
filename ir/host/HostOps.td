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
    1 + the step that failed. The same program is compiled for every target.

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

//===--- Ops that may leave the function, from any depth of loops and branches --------------===//

def LaunchOp : Host_Op<"launch"> {
  let summary = "runs tasks 0 to `tasks` - 1 of a kernel, after all earlier launches";
  let description = [{
    `step` indexes the variant's kernels in the manifest, and may be launched any number of times.
    `tasks` may be 0, and is not negative. If the launch fails, the function returns 1 + `step`.
    An OpenCL device only queues the kernel, so its failed checks show when the run ends.
  }];
  let arguments = (ins Call:$call, ConfinedAttr<I32Attr, [IntNonNegative]>:$step,
                       FlatSymbolRefAttr:$kernel, Variadic<Address>:$arguments, I64:$tasks);
  let assemblyFormat = [{
    $call `step` $step $kernel `` `(` $arguments `)` `tasks` $tasks attr-dict
  }];
  let hasVerifier = 1;
}

def CheckOp : Host_Op<"check"> {
  let summary = "returns `status` from the function, unless it is 0";
  let arguments = (ins I32:$status);
  let assemblyFormat = "$status attr-dict";
  let hasVerifier = 1;
}
