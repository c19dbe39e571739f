// The attributes that record how a graph is lowered: schedules, layouts, packings and places.

include "ir/Dialect.td"
include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"

// The number of a case is part of a kernel's key, and so never changes.
def Storage : I32Enum<"Storage", "the type in which a packed weight's elements are stored", [
    I32EnumCase<"Float32", 0, "f32">, I32EnumCase<"Float16", 1, "f16">,
    I32EnumCase<"BFloat16", 2, "bf16">, I32EnumCase<"Int8", 3, "i8">]> {
  let cppNamespace = "::tenon";
}

def Dot : I32Enum<"Dot", "an instruction that multiplies small integers (see target/Dots.h)", [
    I32EnumCase<"None", 0, "none">, I32EnumCase<"Int8", 1, "int8">,
    I32EnumCase<"Int16", 2, "int16">, I32EnumCase<"Maddubs", 3, "maddubs">,
    I32EnumCase<"MaddubsTwice", 4, "maddubs2">, I32EnumCase<"Mmla", 5, "mmla">,
    I32EnumCase<"Mull", 6, "mull">, I32EnumCase<"Int32", 7, "int32">]> {
  let cppNamespace = "::tenon";
}

def MemorySpace : I32Enum<"MemorySpace", "the kind of buffer that holds a tensor", [
    I32EnumCase<"Input", 0, "input">, I32EnumCase<"Output", 1, "output">,
    I32EnumCase<"Arena", 2, "arena">]> {
  let cppNamespace = "::tenon";
}

class Tenon_Attr<string name, string keyword> : AttrDef<Tenon_Dialect, name> {
  let mnemonic = keyword;
  let genVerifyDecl = 1;
}

// An attribute that holds one value of the C++ struct of the same name.
class StructAttr<string name, string keyword> : Tenon_Attr<name, keyword> {
  let parameters = (ins AttrParameter<"::tenon::" # name, "", "const ::tenon::" # name # " &">:$value);
  let hasCustomAssemblyFormat = 1;
}

def ScheduleAttr : StructAttr<"Schedule", "schedule"> {
  let summary = "the algorithm that computes a kernel, and the values of its knobs";
  let description = [{
        #tenon.schedule<tiled, rows = 6, vectors = 2>

    Which knobs an algorithm has, and their ranges, depend on the target. `checkSchedule` of
    schedules/Algorithm.h checks that before a schedule is attached.
  }];
}

def LayoutAttr : StructAttr<"Layout", "layout"> {
  let summary = "where each element of a tensor lies in its buffer (see Layout.h)";
  let description = [{
    Each bracket is a dimension, and lists the `extent:stride` of its tiling levels, outermost
    first. Here are 32 channels in blocks of 8 over 3 pixels, and the right half of a 2x6 matrix:

        #tenon.layout<[4:24, 8:1][3:8]>
        #tenon.layout<[2:6][3:1] offset 3>
  }];
}

def LayoutPreferencesAttr : Tenon_Attr<"LayoutPreferences", "layout_preferences"> {
  let summary = "the layouts in which a kernel's schedule runs fastest (see Choices.h)";
  let description = [{
        #tenon.layout_preferences<result = <[4:8][8:1]>, input = <[4:1][8:4]>, or_vectors_of = 8>
  }];
  let parameters = (ins OptionalParameter<"LayoutAttr">:$result,
                        OptionalParameter<"LayoutAttr">:$input,
                        DefaultValuedParameter<"int64_t", "0">:$or_vectors_of);
  let assemblyFormat = "`<` struct(params) `>`";
}

def PlaceAttr : Tenon_Attr<"Place", "place"> {
  let summary = "the buffer of a result: an output by its number, or a byte offset into the arena";
  let description = [{
        #tenon.place<output 0>
        #tenon.place<arena 4096>
  }];
  let parameters = (ins EnumParameter<MemorySpace>:$space, "::tenon::Extent":$position);
  let assemblyFormat = "`<` $space custom<Extent>($position) `>`";
}

def SparsityAttr : StructAttr<"Sparsity", "sparsity"> {
  let summary = "how many blocks of each shape a matmul's weight would store (see Sparsity.h)";
  let description = [{
        #tenon.sparsity<"w", blocks [1x1 = 40, 4x1 = 10]>
        #tenon.sparsity<"w", forced blocks [4x1 = 10]>
  }];
}

def WeightBoundsAttr : Tenon_Attr<"WeightBounds", "weight_bounds"> {
  let summary = "how large the sums with a weight of bytes can get (see weights/WeightBounds.h)";
  let description = [{
        #tenon.weight_bounds<excess = 12, excess_twice = 340, largest_sum = 29000>
  }];
  let parameters = (ins "int64_t":$excess, "int64_t":$excess_twice, "int64_t":$largest_sum);
  let assemblyFormat = "`<` struct(params) `>`";
}

//===--- Packings: weights/Packing.h defines each format ----------------------------------===//

class PackingAttr<string name, string keyword> : Tenon_Attr<name, keyword> {
  let assemblyFormat = "`<` struct(params) `>`";
}

def PanelPackingAttr : PackingAttr<"PanelPacking", "panel_packing"> {
  let summary = "a dense weight in column panels, as a GEMM micro-kernel reads B";
  let description = [{
        #tenon.panel_packing<width = 16, groups = 1, storage = i8, bias = 128>
  }];
  let parameters = (ins "int64_t":$width, "int64_t":$groups, EnumParameter<Storage>:$storage,
                        DefaultValuedParameter<"int64_t", "0">:$bias);
}

def WinogradPackingAttr : PackingAttr<"WinogradPacking", "winograd_packing"> {
  let summary = "a convolution's filters after Winograd's filter transform, in column panels";
  let description = [{
        #tenon.winograd_packing<width = 16, tile = 4>
  }];
  let parameters = (ins "int64_t":$width, "int64_t":$tile);
}

def DotPackingAttr : PackingAttr<"DotPacking", "dot_packing"> {
  let summary = "a dense weight of bytes in column panels, as an integer dot product reads B";
  let description = [{
        #tenon.dot_packing<dot = int8, width = 64, lanes = 16, groups = 1, run = 768>
  }];
  let parameters = (ins EnumParameter<Dot>:$dot, "int64_t":$width, "int64_t":$lanes,
                        "int64_t":$groups, "int64_t":$run);
}

def BsrPackingAttr : PackingAttr<"BsrPacking", "bsr_packing"> {
  let summary = "a weight in block sparse row form";
  let description = [{
        #tenon.bsr_packing<rows = 4, columns = 1, depth = 256, span = 16, parts = 2>
  }];
  let parameters = (ins "int64_t":$rows, "int64_t":$columns, "int64_t":$depth, "int64_t":$span,
                        "int64_t":$parts, DefaultValuedParameter<"Dot", "Dot::None">:$dot);
}
