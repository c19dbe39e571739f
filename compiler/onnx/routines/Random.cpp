#include "compiler/onnx/routines/Random.h"

#include "compiler/onnx/tensors/Kernels.h"
#include "compiler/onnx/tensors/Known.h"
#include "compiler/onnx/tensors/Views.h"
#include "ir/Seed.h"

#include "llvm/Support/xxhash.h"

#include <numbers>

namespace arith = mlir::arith;

namespace tenon::onnx {
namespace {

/// 64 bits, as two i32, which every vector unit computes with.
struct Words {
  Expr low, high;

  static Words of(Expr whole) {
    Type half = whole.builder().getI32Type();
    return {whole.to<arith::TruncIOp>(half), (whole >> 32).to<arith::TruncIOp>(half)};
  }

  Expr whole() const {
    Type type = low.builder().getI64Type();
    return low.to<arith::ExtUIOp>(type) | (high.to<arith::ExtUIOp>(type) << 32);
  }
};

Expr shiftedDown(Expr x, int bits) { return x.apply<arith::ShRUIOp>(x.like(bits)); }

/// Threefry-2x32 with 20 rounds, from Salmon and others, "Parallel random numbers: as easy as 1, 2,
/// 3".
Words threefry(Words key, Words counter) {
  constexpr int rounds = 20, rotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
  Expr keys[] = {key.low, key.high, key.low ^ key.high ^ 0x1BD11BDA};
  Words x{counter.low + keys[0], counter.high + keys[1]};
  for (int round = 0; round < rounds; ++round) {
    int bits = rotations[round % 8], injection = (round + 1) / 4;
    x.low = x.low + x.high;
    x.high = ((x.high << bits) | shiftedDown(x.high, 32 - bits)) ^ x.low;
    if (round % 4 == 3)
      x = {x.low + keys[injection % 3], x.high + keys[(injection + 1) % 3] + injection};
  }
  return x;
}

/// The int64 pair of the module's seed and the number of the run.
Tensor seedInput(Graph &graph) {
  OpBuilder &builder = graph.builder;
  Block &entry = graph.function.front();
  if (graph.inputAttributes.empty() || !graph.inputAttributes.back().contains(port::seed)) {
    entry.addArgument(tensorOf(Extent(2), builder.getI64Type()), graph.location);
    graph.inputAttributes.push_back(
        builder.getDictionaryAttr(builder.getNamedAttr(port::seed, builder.getUnitAttr())));
  }
  return {&graph, entry.getArguments().back(), DType::Int64};
}

/// The top `digits` bits of `bits` as a fraction in [0, 1).
Expr fractionOf(Expr bits, int digits, Type element) {
  int width = static_cast<int>(bits.type().getIntOrFloatBitWidth());
  return shiftedDown(bits, width - digits).to<arith::SIToFPOp>(element) * std::ldexp(1.0, -digits);
}

Tensor draw(const Tensor &key, DType type, ArrayRef<Extent> shape,
            function_ref<Expr(Words bits, Type element)> number) {
  Graph &graph = *key.graph;
  Tensor flat = generate(graph, type, productOf(shape), key, {}, [&](const Body &body) {
    return number(threefry(Words::of(body.inputs[0]), Words::of(body.index(0))),
                  computedElement(body.builder, type));
  });
  return reshape(flat, shape);
}

} // namespace

Tensor randomKey(Graph &graph, StringRef name, std::optional<double> seed) {
  return generate(graph, DType::Int64, {}, {}, seedInput(graph), [&](const Body &body) {
    auto given = [&](int64_t index) { return body.read(body.tables[0], body.integer(index)); };
    Expr run = given(1);
    Words key = Words::of(seed ? run.like(std::bit_cast<int64_t>(*seed)) : given(0));
    SmallVector<Expr> parts{run};
    if (!seed)
      parts.push_back(run.like(static_cast<int64_t>(llvm::xxh3_64bits(name))));
    for (Extent counter : graph.counters)
      parts.push_back(body.integer(counter));
    for (Expr part : parts)
      key = threefry(key, Words::of(part));
    return key.whole();
  });
}

Tensor uniform(const Tensor &key, DType type, ArrayRef<Extent> shape) {
  // A half float must not round up to 1.
  int digits = type == DType::Float16 ? 11 : type == DType::BFloat16 ? 8 : 24;
  return draw(key, type, shape, [&](Words bits, Type element) {
    return element.isF64() ? fractionOf(bits.whole(), 53, element)
                           : fractionOf(bits.low, digits, element);
  });
}

/// By Box and Muller's transform.
Tensor normal(const Tensor &key, DType type, ArrayRef<Extent> shape) {
  return draw(key, type, shape, [](Words bits, Type element) {
    int digits = element.isF64() ? 31 : 24;
    Expr radius = sqrt(log(1 - fractionOf(bits.low, digits, element)) * -2);
    Expr angle = (fractionOf(bits.high, digits, element) - 0.5) * std::numbers::pi;
    if (element.isF64())
      return radius * sin(angle);
    // Taylor's series is close enough over a half turn, where the full sine would take float64.
    Expr series = angle.like(1);
    for (int power = 10; power > 0; power -= 2)
      series = 1 - series * (angle * angle) * (1.0 / (power * (power + 1)));
    return radius * angle * series;
  });
}

} // namespace tenon::onnx
