#include "autotune/measure/Inputs.h"

#include "ir/Seed.h"
#include "ir/support/Invariant.h"

#include "llvm/ADT/APFloat.h"

#include <random>

namespace tenon::autotune {
namespace {

StringRef textOf(FuncOp function, unsigned number, StringRef attribute) {
  auto text = function.getArgAttrOfType<mlir::StringAttr>(number, attribute);
  invariant(text != nullptr, "every input has a name and a type");
  return text.getValue();
}

auto inputNumbersOf(FuncOp function) {
  return llvm::seq<unsigned>(function.getNumArguments() - takesSeed(function));
}

std::string describeTensor(StringRef dtype, ArrayRef<int64_t> shape) {
  return llvm::formatv("{0}[{1:$[, ]}]", dtype, llvm::make_range(shape.begin(), shape.end()));
}

uint64_t bitsOf(float value, StringRef dtype) {
  if (dtype == "float32")
    return std::bit_cast<uint32_t>(value);
  if (dtype == "float64")
    return std::bit_cast<uint64_t>(static_cast<double>(value));
  llvm::APFloat half(value);
  bool losesDigits = false;
  half.convert(dtype == "float16" ? llvm::APFloat::IEEEhalf() : llvm::APFloat::BFloat(),
               llvm::APFloat::rmNearestTiesToEven, &losesDigits);
  return half.bitcastToAPInt().getZExtValue();
}

void appendSeeded(std::string &bytes, FuncOp function, unsigned number, const Sizes &sizes) {
  Value input = function.getArgument(number);
  StringRef dtype = textOf(function, number, port::dtype);
  bool isMask = textOf(function, number, port::name).contains_insensitive("mask");
  bool isFloat = dtype.contains("float");
  int64_t width = bytesOf(elementOf(input));
  // An integer without a limit may be a count, a length or a divisor, so it is small and not 0.
  int64_t lowest = dtype == "bool" ? 0 : 1, highest = dtype == "bool" ? 1 : 3;
  if (auto limit = function.getArgAttrOfType<mlir::IntegerAttr>(number, port::limit)) {
    lowest = 0;
    highest = std::clamp<int64_t>(limit.getInt() - 1, 0, llvm::maxIntN(8 * width));
  }

  std::minstd_rand random(number + 1);
  std::uniform_real_distribution<float> real(-1, 1);
  std::uniform_int_distribution<int64_t> integer(lowest, highest);
  for (int64_t left = countOf(sizes.of(shapeOf(input))); left > 0; --left) {
    uint64_t bits = isFloat  ? bitsOf(isMask ? 1 : real(random), dtype)
                    : isMask ? 1
                             : integer(random);
    bytes.append(reinterpret_cast<const char *>(&bits), width);
  }
}

} // namespace

Error checkInputs(FuncOp function, const Inputs &given) {
  auto names = llvm::map_to_vector(inputNumbersOf(function), [&](unsigned number) {
    return textOf(function, number, port::name);
  });
  Sizes sizes = sizesToMeasure(function, given).front();
  for (const auto &[name, input] : given) {
    unsigned number = llvm::find(names, name) - names.begin();
    if (number == names.size())
      return badInput("the model has no input '{0}'; its inputs are: {1}", name,
                      llvm::join(names, ", "));
    std::string found = describeTensor(input.dtype, input.shape);
    StringRef dtype = textOf(function, number, port::dtype);
    std::string wanted =
        describeTensor(dtype, fixed(sizes.of(shapeOf(function.getArgument(number)))));
    if (found != wanted)
      return badInput("input '{0}' must be {1}, but is {2}{3}", name, wanted, found,
                      input.dtype == dtype ? ""
                                           : "; convert it with .astype('" + dtype.str() + "')");
  }
  return Error::success();
}

std::string makeInputs(FuncOp function, const Inputs &given, ArrayRef<Sizes> sizes) {
  std::string bytes;
  for (const Sizes &each : sizes) {
    for (unsigned number : inputNumbersOf(function))
      for (Extent extent : shapeOf(function.getArgument(number)))
        if (int64_t size = each.of(extent); extent.isOpen())
          bytes.append(reinterpret_cast<const char *>(&size), sizeof size);
    for (unsigned number : inputNumbersOf(function)) {
      if (auto found = given.find(textOf(function, number, port::name).str()); found != given.end())
        bytes += found->second.bytes;
      else
        appendSeeded(bytes, function, number, each);
    }
  }
  return bytes;
}

} // namespace tenon::autotune
