#include "compiler/onnx/tensors/DType.h"

#include "compiler/onnx/Refusal.h"

namespace tenon::onnx {
namespace {

struct Facts {
  StringRef name;
  int bits = 0; ///< 0 for a type that Tenon lacks
};

/// By ONNX's number.
constexpr Facts facts[] = {{"undefined"},       {"float32", 32},  {"uint8", 8},
                           {"int8", 8},         {"uint16", 16},   {"int16", 16},
                           {"int32", 32},       {"int64", 64},    {"string"},
                           {"bool", 8},         {"float16", 16},  {"float64", 64},
                           {"uint32", 32},      {"uint64", 64},   {"complex64"},
                           {"complex128"},      {"bfloat16", 16}, {"float8_e4m3fn"},
                           {"float8_e4m3fnuz"}, {"float8_e5m2"},  {"float8_e5m2fnuz"},
                           {"uint4", 4},        {"int4", 4},      {"float4_e2m1fn"},
                           {"float8_e8m0fnu"},  {"uint2"},        {"int2"},
                           {"float6_e2m3fn"},   {"float6_e3m2fn"}};

} // namespace

DType dtypeOf(int64_t number) {
  require(number >= 0 && number < std::ssize(facts), "element type number {0} is not supported",
          number);
  require(facts[number].bits > 0, "element type {0} is not supported", facts[number].name);
  return static_cast<DType>(number);
}

StringRef nameOf(DType type) { return facts[static_cast<int>(type)].name; }
int bitsOf(DType type) { return facts[static_cast<int>(type)].bits; }
bool isHalf(DType type) { return type == DType::Float16 || type == DType::BFloat16; }

bool isFloat(DType type) {
  return type == DType::Float32 || type == DType::Float64 || isHalf(type);
}

bool isUnsigned(DType type) { return type == DType::Bool || nameOf(type).starts_with("uint"); }

Type computedElement(mlir::Builder &builder, DType type) {
  if (isFloat(type))
    return type == DType::Float64 ? Type(builder.getF64Type()) : builder.getF32Type();
  return builder.getIntegerType(std::max(bitsOf(type), 8));
}

Type storedElement(mlir::Builder &builder, DType type) {
  if (isHalf(type))
    return type == DType::Float16 ? Type(builder.getF16Type()) : builder.getBF16Type();
  return computedElement(builder, type);
}

} // namespace tenon::onnx
