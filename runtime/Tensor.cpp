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

std::string describe(const TensorSpec &spec) {
  auto extentOf = [](const Dimension &dimension) {
    return dimension.name.empty() ? concat(dimension.typical) : dimension.name;
  };
  return concat("(", join(spec.dimensions, ", ", extentOf), spec.shape.size() == 1 ? ",)" : ")");
}

size_t TensorSpec::bytesAt(const int64_t *extents, std::string_view role) const {
  if (!isOpen)
    return bytes;
  size_t product = type.bytes;
  bool overflows = false, isEmpty = false;
  for (int64_t extent : Shape(extents, shape.size())) {
    isEmpty |= extent == 0;
    // NumPy cannot hold an empty array either, if its other extents overflow.
    overflows |= extent != 0 && __builtin_mul_overflow(product, extent, &product);
  }
  if (overflows || product > (isEmpty ? INT64_MAX : largestSize))
    fail(TENON_BAD_INPUT, role, " ", quote(name), " is too large for any memory, with shape ",
         describe(Shape(extents, shape.size())));
  return isEmpty ? 0 : product;
}

} // namespace tenon::runtime
