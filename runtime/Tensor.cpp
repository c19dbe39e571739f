#include "runtime/Tensor.h"

#include "runtime/Error.h"

#include <functional>

namespace tenon::runtime {

static constexpr ElementType elementTypes[] = {
    {TENON_FLOAT32, "float32", 4},   {TENON_FLOAT64, "float64", 8}, {TENON_FLOAT16, "float16", 2},
    {TENON_BFLOAT16, "bfloat16", 2}, {TENON_INT8, "int8", 1},       {TENON_INT16, "int16", 2},
    {TENON_INT32, "int32", 4},       {TENON_INT64, "int64", 8},     {TENON_UINT8, "uint8", 1},
    {TENON_UINT16, "uint16", 2},     {TENON_UINT32, "uint32", 4},   {TENON_UINT64, "uint64", 8},
    {TENON_BOOL, "bool", 1},
};

const ElementType *findType(int32_t code) {
  for (const ElementType &type : elementTypes)
    if (type.code == code)
      return &type;
  return nullptr;
}

const ElementType *findType(std::string_view name) {
  for (const ElementType &type : elementTypes)
    if (type.name == name)
      return &type;
  return nullptr;
}

std::string describe(Shape shape) {
  return concat("(", join(shape, ", ", std::identity()), shape.size() == 1 ? ",)" : ")");
}

} // namespace tenon::runtime
