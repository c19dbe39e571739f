// Random schedules of the algorithms for wide windows, long rows, programs and maps with loops.
// The suite `Generators` also runs on OpenCL devices. A GPU has no such algorithms as the others
// test.
#include "tests/schedules/Trial.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

#include <gtest/gtest.h>

namespace tenon::testing {
namespace {

/// A random window that may be far wider than a vector, and than the input.
struct WideWindow {
  WideWindow(Trial &trial, int64_t channels) {
    input = output = {trial.between(1, 2), channels};
    int64_t rank = trial.oneOf({1, 2, 2, 3});
    for (int64_t d = 0; d < rank; ++d) {
      bool isLast = d + 1 == rank;
      window.push_back(isLast ? trial.oneOf({1, 2, 3, 7, 16, 21, 70}) : trial.oneOf({1, 2, 3, 5}));
      strides.push_back(trial.oneOf({1, 1, 1, 2, 3, 5}));
      dilations.push_back(trial.oneOf({1, 1, 2}));
      int64_t span = (window.back() - 1) * dilations.back() + 1;
      // Some padding keeps a pool from becoming a reduction, and a convolution a matmul.
      pads.push_back(trial.between(d == 0 ? 1 : 0, span));
      input.push_back(rank == 1 && trial.chance(0.6) ? 3300 : trial.awkward(isLast ? 97 : 9));
      int64_t padded = pads.back() + input.back().fixed() + trial.between(0, span);
      output.push_back(std::max<int64_t>(padded - span, 0) / strides.back() + 1);
    }
  }

  Shape input, output;
  Integers window, strides, dilations, pads;
};

void forEach(const Body &body, Expr begin, Expr end, function_ref<void(Expr)> step) {
  body.loop(begin, end, {}, [&](Expr index, ArrayRef<Expr>) {
    step(index);
    return SmallVector<Expr>();
  });
}

TEST(CpuGenerators, PlanarPooling) {
  checkAgainstPlainLoops("planar_window", 24, [](Trial &trial) {
    WideWindow it(trial, trial.between(1, 3));
    Value x = trial.input(it.input);
    Combiner combiner = trial.chance(0.5) ? Combiner::Max : Combiner::Sum;
    return trial.withEpilogue(PoolOp::create(trial.graph.builder, trial.graph.location,
                                             withShape(x, it.output), combiner, x, it.window,
                                             it.strides, it.dilations, it.pads, ValueRange()),
                              1);
  });
}

TEST(CpuGenerators, PlanarDepthwiseConvolution) {
  checkAgainstPlainLoops("planar_window", 24, [](Trial &trial) {
    int64_t channels = trial.between(1, 3);
    WideWindow it(trial, channels);
    Shape taps{channels, 1};
    llvm::append_range(taps, it.window);
    Value x = trial.input(it.input);
    Value weight = trial.chance(0.7) ? trial.weight(taps) : trial.input(taps);
    return trial.withEpilogue(ConvOp::create(trial.graph.builder, trial.graph.location,
                                             withShape(x, it.output), x, weight, it.strides,
                                             it.dilations, it.pads, channels, ValueRange()),
                              1);
  });
}

TEST(Generators, LongRows) {
  checkAgainstPlainLoops("lines", 12, [](Trial &trial) {
    int64_t axis = trial.between(0, 1), kind = trial.between(0, 2);
    Shape shape(2, trial.awkward(33));
    shape[axis] = trial.oneOf({65, 256, 1025, 4099, 20000});
    Value x = trial.input(shape);
    if (kind == 0)
      return trial.graph.softmax(x, axis);
    return kind == 1 ? trial.graph.normalize(x, axis, 1e-5F, true)
                     : trial.graph.reduce(Combiner::Sum, x, axis);
  });
}

TEST(Generators, MapsThatReadAtRampsOfIndices) {
  checkAgainstPlainLoops("map", 16, [](Trial &trial) {
    Shape shape{trial.awkward(17), trial.awkward(65)};
    int64_t step = trial.oneOf({-3, -1, 1, 2, 3, 4, 5}),
            reach = (shape[1].fixed() - 1) * std::abs(step);
    int64_t first = step < 0 ? reach : 0, shift = trial.between(-5, 5);
    Value table = trial.input({shape[0], reach + 1});
    return trial.graph.map(shape, {}, table, [&](const Body &body) {
      Expr column = first + body.index(1) * step;
      Expr clamped = minimum(maximum(column + shift, 0), reach);
      return body.read(body.tables[0], {body.index(0), column}) -
             2 * body.read(body.tables[0], {shape[0] - 1 - body.index(0), clamped});
    });
  });
}

TEST(CpuGenerators, MapsWhoseLoopsDifferAlongOneDimension) {
  checkAgainstPlainLoops("map", 10, [](Trial &trial) {
    Shape shape{trial.awkward(17) + 1, trial.awkward(33) + 1};
    int64_t axis = trial.between(0, 1);
    Value table = trial.input(shape);
    return trial.graph.map(shape, {}, table, [&](const Body &body) {
      SmallVector<Expr> position{body.index(0), body.index(1)};
      Expr own = body.read(body.tables[0], position);
      return body.loop(body.integer(0), body.index(axis), own, [&](Expr at, ArrayRef<Expr> sum) {
        position[axis] = at;
        return SmallVector<Expr>{sum[0] + body.read(body.tables[0], position)};
      })[0];
    });
  });
}

TEST(CpuGenerators, ProgramsInVectorsAlongTheGrid) {
  checkAgainstPlainLoops("program", 14, [](Trial &trial) {
    Shape shape{trial.awkward(5), trial.awkward(9),
                trial.chance(0.3) ? 601 : trial.awkward(128) + 1};
    Value x = trial.input(shape);
    auto scan = [&](const Body &body) {
      Expr zero = body.integer(0), column = body.index(1);
      Expr start = Expr::constant(body.builder, body.location, elementOf(x), 0);
      // The sum differs between lanes, and the count of rows does not.
      auto step = [&](Expr row, ArrayRef<Expr> carried) {
        Expr sum = carried[0] + body.read(body.tables[0], {body.index(0), row, column});
        // A branch that all lanes take alike.
        auto yield = [&](Expr value) {
          mlir::scf::YieldOp::create(body.builder, body.location, value.value());
        };
        auto branch = mlir::scf::IfOp::create(
            body.builder, body.location, carried[1] < 3, [&](OpBuilder &, Location) { yield(sum); },
            [&](OpBuilder &, Location) { yield(start); });
        body.write(sum + sum.with(branch.getResult(0)), body.tables[1],
                   {body.index(0), carried[1], shape[2] - 1 - column});
        return SmallVector<Expr>{sum, carried[1] + 1};
      };
      body.loop(zero, body.integer(shape[1]), {start, zero}, step);
    };
    return trial.graph.program({shape[0], shape[2]}, x, x.getType(), scan)[0];
  });
}

TEST(CpuGenerators, ProgramsWithParallelAndSequentialLoops) {
  checkAgainstPlainLoops("program", 10, [](Trial &trial) {
    Shape shape{trial.awkward(9), trial.awkward(257) + 16};
    Value x = trial.input(shape);
    auto summedAreas = [&](const Body &body) {
      Value result = body.tables[1];
      Expr zero = body.integer(0), one = body.integer(1), width = body.integer(shape[1]);
      forEach(body, zero, body.integer(shape[0]), [&](Expr row) {
        forEach(body, zero, width, [&](Expr column) {
          body.write(body.read(body.tables[0], {row, column}), result, {row, column});
        });
        // Each iteration of this loop needs the one before.
        forEach(body, one, width, [&](Expr column) {
          Expr sum = body.read(result, {row, column - 1}) + body.read(result, {row, column});
          body.write(sum, result, {row, column});
        });
      });
      forEach(body, one, body.integer(shape[0]), [&](Expr row) {
        forEach(body, row, width, [&](Expr column) {
          Expr sum = body.read(result, {row - 1, column}) + body.read(result, {row, column});
          body.write(sum, result, {row, column});
        });
      });
    };
    return trial.graph.program({1}, x, x.getType(), summedAreas)[0];
  });
}

} // namespace
} // namespace tenon::testing
