#include "autotune/measure/Outputs.h"

#include "ir/State.h"
#include "ir/weights/Constants.h"

namespace tenon::autotune {
namespace {

struct Tolerance {
  double error;    ///< as a share of the largest output
  double outliers; ///< the share of elements that may differ by more
};

/// Whether a last-digit difference inside `op` can become a whole step in its result.
bool rounds(Operation *op) {
  using namespace mlir;
  auto isStep = [](Operation *inner) {
    return isa<math::FloorOp, math::CeilOp, math::RoundEvenOp, arith::FPToSIOp, arith::FPToUIOp,
               arith::BitcastOp, arith::UIToFPOp>(inner) ||
           (isa<arith::ExtUIOp>(inner) && inner->getOperand(0).getType().isInteger(1));
  };
  return op
      ->walk([&](Operation *inner) {
        return isStep(inner) ? WalkResult::interrupt() : WalkResult::advance();
      })
      .wasInterrupted();
}

/// A map computes the same whatever its schedule. Another kernel sums in another order, so some of
/// its results may round the other way: many for half floats, which are compared as their bits.
double outliersOf(Operation *kernel) {
  if (!rounds(kernel) || isa<MapOp>(kernel))
    return 0;
  return bytesOf(elementOf(kernel->getResult(0))) == 2 ? 0.05 : 0.005;
}

template <typename T>
std::optional<std::string> compareElements(StringRef expected, StringRef found,
                                           Tolerance tolerance) {
  size_t count = expected.size() / sizeof(T);
  auto at = [](StringRef bytes, size_t index) {
    T element;
    std::memcpy(&element, bytes.data() + index * sizeof(T), sizeof(T));
    return element;
  };
  double largest = 0;
  for (size_t index = 0; std::is_floating_point_v<T> && index < count; ++index)
    if (double size = std::fabs(at(expected, index)); size > largest && std::isfinite(size))
      largest = size;

  size_t differing = 0, first = 0;
  for (size_t index = 0; index < count; ++index) {
    T want = at(expected, index), got = at(found, index);
    bool agrees = want == got;
    if constexpr (std::is_floating_point_v<T>)
      agrees |= std::fabs(want - got) <= tolerance.error * largest ||
                (std::isnan(want) && std::isnan(got));
    if (!agrees && differing++ == 0)
      first = index;
  }
  if (static_cast<double>(differing) <= std::ceil(tolerance.outliers * static_cast<double>(count)))
    return std::nullopt;
  return llvm::formatv("{0} of {1} outputs differ; the first is {2:e}, and should be {3:e}",
                       differing, count, static_cast<double>(at(found, first)),
                       static_cast<double>(at(expected, first)));
}

std::optional<std::string> compareTensor(Value tensor, StringRef expected, StringRef found,
                                         Tolerance tolerance) {
  Type element = elementOf(tensor);
  auto *compare = element.isF32()         ? compareElements<float>
                  : element.isF64()       ? compareElements<double>
                  : bytesOf(element) == 1 ? compareElements<int8_t>
                  : bytesOf(element) == 2 ? compareElements<int16_t>
                  : bytesOf(element) == 4 ? compareElements<int32_t>
                                          : compareElements<int64_t>;
  return compare(expected, found, tolerance);
}

std::string rowMajor(Value result, StringRef stored, const Layout &layout) {
  std::string bytes = stored.str();
  ConstantView{stored.data(), layout, bytesOf(elementOf(result))}.copyTo(bytes.data());
  return bytes;
}

} // namespace

std::optional<std::string> compareKernel(Operation *kernel, ArrayRef<Sizes> sizes, Output expected,
                                         Output found) {
  Tolerance tolerance{1e-4, outliersOf(kernel)};
  size_t start = 0;
  for (const Sizes &each : sizes) {
    for (Value result : kernel->getResults()) {
      size_t size = each.of(bytesOf(result));
      if (found.bytes.size() != expected.bytes.size() || found.bytes.size() < start + size)
        return "the outputs have the wrong size";
      std::string want = expected.bytes.substr(start, size).str();
      std::string got = found.bytes.substr(start, size).str();
      if (result == kernel->getResult(0) && expected.layout != found.layout) {
        want = rowMajor(result, want, each.of(expected.layout));
        got = rowMajor(result, got, each.of(found.layout));
      }
      if (auto difference = compareTensor(result, want, got, tolerance))
        return difference;
      start += size;
    }
  }
  return std::nullopt;
}

std::optional<std::string> compareModel(FuncOp function, ArrayRef<Sizes> sizes, StringRef expected,
                                        StringRef found, bool storesHalves) {
  if (found.size() != expected.size())
    return "the outputs have the wrong size";
  Tolerance tolerance =
      storesHalves || rounds(function->getParentOp()) ? Tolerance{5e-2, 0.01} : Tolerance{1e-3, 0};
  ValueRange outputs =
      function.front().getTerminator()->getOperands().drop_back(stateCountOf(function));
  size_t start = 0;
  for (const Sizes &each : sizes) {
    for (Value output : outputs) {
      bool isDecided = each.decide(bytesOf(output));
      if (!isDecided && outputs.size() > 1)
        return std::nullopt;
      size_t size = isDecided ? each.of(bytesOf(output)) : expected.size();
      if (!elementOf(output).isInteger())
        if (auto difference = compareTensor(output, expected.substr(start, size),
                                            found.substr(start, size), tolerance))
          return difference;
      start += size;
    }
  }
  return std::nullopt;
}

} // namespace tenon::autotune
