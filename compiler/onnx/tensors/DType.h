// ONNX's element types, and the `tenon` elements that stand for them.
#pragma once

#include "ir/Ops.h"

namespace tenon::onnx {

/// Numbered as in the file.
enum class DType : int32_t {
  Float32 = 1,
  UInt8 = 2,
  Int8 = 3,
  UInt16 = 4,
  Int16 = 5,
  Int32 = 6,
  Int64 = 7,
  Bool = 9,
  Float16 = 10,
  Float64 = 11,
  UInt32 = 12,
  UInt64 = 13,
  BFloat16 = 16,
  UInt4 = 21,
  Int4 = 22,
};

/// Refuses, by name, the types that Tenon lacks.
DType dtypeOf(int64_t number);

/// NumPy's name.
StringRef nameOf(DType type);

/// The width in the file.
int bitsOf(DType type);

bool isFloat(DType type);
bool isHalf(DType type);

/// True for bool too.
bool isUnsigned(DType type);

/// What a tensor of `type` is computed in: f32 for half floats, and i8 for 4-bit integers.
Type computedElement(mlir::Builder &builder, DType type);

/// What it is stored in: the same, but f16 or bf16 for half floats.
Type storedElement(mlir::Builder &builder, DType type);

} // namespace tenon::onnx
