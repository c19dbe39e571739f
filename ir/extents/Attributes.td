// The attributes that hold extents. The ops need them, and so they come before Attributes.td.
#ifndef TENON_EXTENT_ATTRIBUTES
#define TENON_EXTENT_ATTRIBUTES

include "ir/Dialect.td"
include "mlir/IR/AttrTypeBase.td"

def SymbolAttr : AttrDef<Tenon_Dialect, "Symbol"> {
  let mnemonic = "symbol";
  let summary = "a size that is known only at run time (see Extent.h)";
  let description = [{
    It has a number, a name, a range and a typical size. A module prints it once, as an alias:

        #seq = #tenon.symbol<1, "seq", 0 to 512, typical 32>
  }];
  let parameters = (ins "int64_t":$number, StringRefParameter<>:$label, "int64_t":$min,
                        "int64_t":$max, "int64_t":$typical);
  let assemblyFormat = "`<` $number `,` $label `,` $min `to` $max `,` `typical` $typical `>`";
  let genVerifyDecl = 1;
}

def ExtentAttr : AttrDef<Tenon_Dialect, "Extent"> {
  let mnemonic = "extent";
  let summary = "a number, or a formula of symbols";
  let description = [{
    A formula has `+`, `-`, `*`, `floordiv`, `min(a, b)`, `max(a, b)` and `if_zero(test, a, b)`.

        #tenon.extent<#batch * ((#height + 1) floordiv 2)>
  }];
  let parameters = (ins "::tenon::Extent":$value);
  let hasCustomAssemblyFormat = 1;
  let returnType = "::tenon::Extent";
  let convertFromStorage = "$_self.getValue()";
  let constBuilderCall = "::tenon::ExtentAttr::get($_builder.getContext(), $0)";
}

def ExtentsAttr : AttrDef<Tenon_Dialect, "Extents"> {
  let mnemonic = "extents";
  let summary = "an extent for each dimension";
  let description = [{
    A tensor type with an open dimension has its shape in one of these:

        tensor<?x384xf32, #tenon.extents<#batch * #seq, 384>>
  }];
  let parameters = (ins ArrayRefParameter<"::tenon::Extent">:$value);
  let hasCustomAssemblyFormat = 1;
  let returnType = "::llvm::ArrayRef<::tenon::Extent>";
  let convertFromStorage = "$_self.getValue()";
  let constBuilderCall = "::tenon::ExtentsAttr::get($_builder.getContext(), $0)";
}

#endif
