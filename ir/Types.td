// The types that the dialect's ops take, and the base of those ops.
#ifndef TENON_TYPES
#define TENON_TYPES

include "ir/Dialect.td"
include "ir/extents/Attributes.td"
include "mlir/IR/OpBase.td"

def Element : AnyTypeOf<[I8, I16, I32, I64, F16, BF16, F32, F64]>;

class TensorWithExtentsOf<list<Type> elements>
    : RankedTensorOf<elements, [CPred<"::tenon::hasExtents($_self)">], "tensor with known extents">;

def Tensor : TensorWithExtentsOf<[Element]>;
def FloatTensor : TensorWithExtentsOf<[F32, F64]>;

class Tenon_Op<string mnemonic, list<Trait> traits = []> : Op<Tenon_Dialect, mnemonic, traits>;

#endif
