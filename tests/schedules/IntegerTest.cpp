// Random schedules of the integer kernels, with each dot product that this machine can run.
#include "tests/schedules/Trial.h"

#include "compiler/Targets.h"
#include "ir/target/Dots.h"
#include "schedules/cpu/Algorithms.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <gtest/gtest.h>

namespace tenon::testing {
namespace {

using namespace mlir::arith;

/// Writes products of bytes that one dot product can compute.
struct Bytes {
  Extent perhapsOpen(int64_t size) const { return trial.chance(0.3) ? trial.open(size) : size; }

  /// Any bytes, in a random layout.
  Value input(ArrayRef<Extent> shape) const {
    return trial.graph.map(shape, trial.input(shape), {}, [](const Body &body) {
      Expr x = body.inputs[0];
      return x.to<BitcastOp>(x.builder().getI32Type()).to<TruncIOp>(x.builder().getI8Type());
    });
  }

  /// For a bounded dot product, only a few are large. `isKept` takes a row-major position.
  Value weight(ArrayRef<Extent> shape, function_ref<bool(int64_t)> isKept = nullptr) const {
    std::vector<int8_t> values(countOf(shape));
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      bool isSmall = formatOf(dot).isBounded && i % 47 != 46;
      if (!isKept || isKept(i))
        values[i] = static_cast<int8_t>(
            isSmall ? trial.between(-30, 30) : trial.oneOf({-128, 127, trial.between(-128, 127)}));
    }
    const GraphBuilder &graph = trial.graph;
    Value weight = createConstant(graph.builder, graph.location,
                                  tensorOf(shape, graph.builder.getI8Type()), std::move(values));
    weight.getDefiningOp<ConstantOp>().setName("w");
    return weight;
  }

  Value weightOrInput(ArrayRef<Extent> shape) const {
    return formatOf(dot).isBounded || trial.chance(0.7) ? weight(shape) : input(shape);
  }

  /// Small floats, in which any error of a sum shows.
  Value finished(Value sums, int64_t axis) const {
    return trial.withEpilogue(
        trial.graph.map(
            shapeOf(sums), sums, {},
            [](const Body &body) {
              return (body.inputs[0] % 251).to<SIToFPOp>(body.inputs[0].builder().getF32Type());
            }),
        axis);
  }

  Value matmul(Value a, Value b) const {
    Value sums = trial.graph.matmul(a, b);
    sums.getDefiningOp<MatmulOp>().setUnsignedInput(isUnsigned);
    return finished(sums, rankOf(sums) - 1);
  }

  /// With random windows of `rank`, or with those of Winograd's algorithm for a rank of 0.
  Value conv(int64_t rank, int64_t groups, int64_t inChannels, int64_t outChannels) const {
    Shape x{perhapsOpen(trial.between(1, 2)), groups * inChannels}, y{x[0], groups * outChannels};
    Shape filters{y[1], inChannels};
    Integers strides, dilations, pads;
    for (int64_t d = 0; d < (rank ? rank : 2); ++d) {
      int64_t taps = rank ? trial.oneOf({1, 2, 3, 3, 5}) : 3;
      filters.push_back(taps);
      strides.push_back(rank ? trial.oneOf({1, 1, 2, 3}) : 1);
      dilations.push_back(rank ? trial.oneOf({1, 1, 2}) : 1);
      int64_t reach = (taps - 1) * dilations.back() + 1;
      // Without any padding it could be pointwise, and become a matmul.
      pads.push_back(trial.between(d == 0, reach));
      x.push_back(perhapsOpen(reach + trial.awkward(rank == 3 ? 5 : 17) - 1));
      y.push_back(maximum(
          (x.back() + pads.back() + trial.between(0, reach) - reach) / strides.back() + 1, 0));
    }
    OpBuilder &builder = trial.graph.builder;
    Value image = input(x), weights = rank ? weightOrInput(filters) : weight(filters);
    auto op = ConvOp::create(builder, trial.graph.location, tensorOf(y, builder.getI32Type()),
                             image, weights, strides, dilations, pads, groups, ValueRange());
    op.setUnsignedInput(isUnsigned);
    op.setPadValue(trial.between(0, 127));
    return finished(op, 1);
  }

  Trial &trial;
  Dot dot;
  bool isUnsigned;
};

/// Tries this machine's own instructions, and on x86 those of the lowest level too.
void checkEachDot(StringRef algorithm, function_ref<bool(Dot)> isOffered, int seeds,
                  function_ref<Value(const Bytes &)> build) {
  constexpr const char *variable = "TENON_TRIAL_TARGET";
  if (std::getenv(variable))
    GTEST_SKIP() << "chooses its own targets";
  auto targetOf = [](const char *name) {
    return unwrap(resolveTargets({.target = {.names = {name}}})).front();
  };
  std::vector<Target> targets{targetOf("native")};
  bool isX86 = targets[0].arch == "x86_64";
  if (isX86)
    targets.push_back(targetOf("x86-64-v2"));
  for (const Target &target : targets) {
    setenv(variable, target.name.c_str(), /*replace=*/1);
    for (Dot dot : llvm::make_filter_range(allDots, isOffered)) {
      if (!costOf(dot, target, isX86))
        continue;
      SCOPED_TRACE(target.name + " " + nameWith(algorithm, dot));
      checkAgainstPlainLoops(nameWith(algorithm, dot), seeds, [&](Trial &trial) {
        // Beside VNNI's dot product of bytes, that of int16 is left only the signed inputs.
        bool isUnsigned = dot == Dot::Int16 ? !hasVnni(target) && trial.chance(0.5) : isX86;
        return build({trial, dot, isUnsigned});
      });
    }
  }
  unsetenv(variable);
}

bool isAny(Dot) { return true; }
bool takesOneWord(Dot dot) { return formatOf(dot).rows * formatOf(dot).words == 1; }

TEST(IntegerKernels, Matmul) {
  checkEachDot("tiled", isAny, 2, [](const Bytes &bytes) {
    int64_t k = bytes.trial.awkward(257);
    Value a = bytes.input({bytes.perhapsOpen(bytes.trial.awkward(33)), k});
    return bytes.matmul(a, bytes.weightOrInput({k, bytes.trial.awkward(97)}));
  });
}

TEST(IntegerKernels, Convolution) {
  checkEachDot("direct", isAny, 2, [](const Bytes &bytes) {
    Trial &trial = bytes.trial;
    int64_t rank = trial.between(1, 3), groups = trial.between(1, 2),
            channels = trial.awkward(17) + 1;
    return bytes.conv(rank, groups, channels, trial.awkward(33) + 1);
  });
}

TEST(IntegerKernels, Winograd) {
  checkEachDot(
      "winograd", [](Dot dot) { return dot == Dot::Int16; }, 2,
      [](const Bytes &bytes) {
        int64_t channels = bytes.trial.awkward(33);
        return bytes.conv(0, 1, channels, bytes.trial.awkward(48));
      });
}

TEST(IntegerKernels, DepthwiseConvolution) {
  auto isOffered = [](Dot dot) { return takesOneWord(dot) && !formatOf(dot).isBounded; };
  checkEachDot("window", isOffered, 4, [](const Bytes &bytes) {
    int64_t rank = bytes.trial.between(1, 3);
    return bytes.conv(rank, bytes.trial.awkward(48) + 1, 1, 1);
  });
}

TEST(IntegerKernels, SparseMatmul) {
  checkEachDot("bsr", takesOneWord, 3, [](const Bytes &bytes) {
    Trial &trial = bytes.trial;
    int64_t k = trial.awkward(257), n = trial.awkward(97), rows = trial.oneOf({1, 3, 4, 16});
    trial.block = BlockShape{rows, trial.oneOf({1, 1, 3})};
    Value a = bytes.input({bytes.perhapsOpen(trial.awkward(128)), k});
    auto isKept = [&](int64_t i) { return (i / n * 7 + i % n / rows * 3) % 11 < i % n / rows % 5; };
    return bytes.matmul(a, bytes.weight({k, n}, isKept));
  });
}

} // namespace
} // namespace tenon::testing
