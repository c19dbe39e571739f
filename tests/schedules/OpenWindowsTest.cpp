// Random schedules of convolutions and pools whose batch, spatial sizes or channels are open.
#include "tests/schedules/Trial.h"

#include <gtest/gtest.h>

namespace tenon::testing {
namespace {

/// A random window over an input whose extents may each be open. It may be wider than the input.
struct OpenWindow {
  OpenWindow(Trial &trial, Extent inChannels, Extent outChannels) : trial(trial) {
    Extent batch = perhapsOpen(trial.oneOf({1, 1, 2, 5}), 0.6);
    input = {batch, inChannels};
    output = {batch, outChannels};
  }

  Extent perhapsOpen(int64_t size, double probability) {
    return trial.chance(probability) ? trial.open(size) : size;
  }

  void addDimension(int64_t size, int64_t taps, int64_t stride, int64_t dilation) {
    int64_t span = (taps - 1) * dilation + 1;
    // Some padding keeps a pool from becoming a reduction, and a convolution a matmul.
    pads.push_back(trial.between(window.empty() ? 1 : 0, span));
    int64_t padding = std::max(pads.back() + trial.between(0, span), span - size);
    window.push_back(taps);
    strides.push_back(stride);
    dilations.push_back(dilation);
    input.push_back(perhapsOpen(size, 0.8));
    output.push_back(maximum((input.back() + padding - span) / stride + 1, 0));
  }

  /// One to three dimensions, of which the last is at times longer than a band.
  OpenWindow &addDimensions(ArrayRef<int64_t> lastTaps, int64_t longWidth) {
    int64_t rank = trial.oneOf({1, 2, 2, 3});
    bool isLong = rank < 3 && trial.chance(0.3);
    for (int64_t d = 1; d < rank; ++d)
      addDimension(trial.awkward(rank == 3 || isLong ? 4 : 17), trial.oneOf({1, 2, 3, 5}),
                   trial.oneOf({1, 1, 2, 3}), trial.oneOf({1, 1, 2}));
    addDimension(isLong ? longWidth : trial.awkward(33), trial.oneOf(lastTaps),
                 trial.oneOf({1, 1, 2, 3}), trial.oneOf({1, 1, 2}));
    return *this;
  }

  Value conv(int64_t groups, bool isConstant) const {
    Shape shape{output[1], input[1] / groups};
    llvm::append_range(shape, window);
    Value x = trial.input(input), weight = isConstant ? trial.weight(shape) : trial.input(shape);
    return finished(ConvOp::create(trial.graph.builder, trial.graph.location, withShape(x, output),
                                   x, weight, strides, dilations, pads, groups, ValueRange()));
  }

  Value pool() const {
    Value x = trial.input(input);
    Combiner combiner = trial.chance(0.5) ? Combiner::Max : Combiner::Sum;
    return finished(PoolOp::create(trial.graph.builder, trial.graph.location, withShape(x, output),
                                   combiner, x, window, strides, dilations, pads, ValueRange()));
  }

  Value finished(Value result) const {
    return output[1].isFixed() ? trial.withEpilogue(result, 1) : result;
  }

  Trial &trial;
  Shape input, output;
  Integers window, strides, dilations, pads;
};

TEST(Generators, OpenDirectConvolution) {
  checkAgainstPlainLoops("direct", 10, [](Trial &trial) {
    int64_t groups = trial.oneOf({1, 1, 2}), inChannels = groups * trial.awkward(17);
    OpenWindow it(trial, inChannels, groups * trial.awkward(33));
    return it.addDimensions({1, 2, 3, 5}, 701).conv(groups, trial.chance(0.8));
  });
}

TEST(CpuGenerators, OpenConvolutionOfFewColours) {
  checkAgainstPlainLoops("direct", 6, [](Trial &trial) {
    int64_t groups = trial.oneOf({1, 1, 2});
    OpenWindow it(trial, groups * trial.between(2, 4), groups * 5);
    it.addDimension(trial.awkward(9), 3, 2, 1);
    it.addDimension(trial.awkward(65), 3, trial.between(1, 2), 1);
    return it.conv(groups, true);
  });
}

TEST(Generators, DirectConvolutionOfOpenChannels) {
  checkAgainstPlainLoops("direct", 4, [](Trial &trial) {
    Extent inChannels = trial.open(trial.awkward(17));
    OpenWindow it(trial, inChannels, trial.open(trial.awkward(33)));
    return it.addDimensions({1, 2, 3}, 301).conv(1, false);
  });
}

Value overlappingWindows(Trial &trial, int64_t inChannels, ArrayRef<int64_t> taps,
                         int64_t longestStride) {
  OpenWindow it(trial, inChannels, trial.awkward(48));
  it.input[0] = it.output[0] = trial.open(trial.between(1, 3));
  bool isLong = trial.chance(0.2);
  it.addDimension(trial.awkward(isLong ? 5 : 17), trial.oneOf(taps),
                  trial.between(1, longestStride), 1);
  it.addDimension(isLong ? 401 : trial.awkward(33), trial.oneOf(taps),
                  trial.between(1, longestStride), 1);
  return it.conv(1, true);
}

TEST(Generators, OpenWinogradConvolution) {
  checkAgainstPlainLoops("winograd", 6, [](Trial &trial) {
    return overlappingWindows(trial, trial.awkward(17), {3, 3, 4, 7}, 2);
  });
}

TEST(CpuGenerators, WinogradConvolutionWithOnlineFilters) {
  checkAgainstPlainLoops("winograd_online", 4, [](Trial &trial) {
    return overlappingWindows(trial, trial.oneOf({1, 17, 67, 96}), {3}, 1);
  });
}

TEST(CpuGenerators, WinogradConvolutionInOneDimension) {
  checkAgainstPlainLoops("winograd_1d", 8, [](Trial &trial) {
    int64_t inChannels = trial.awkward(24), stride = trial.oneOf({1, 1, 1, 2, 3});
    OpenWindow it(trial, inChannels, trial.awkward(48));
    it.input[0] = it.output[0] = trial.open(trial.between(1, 3));
    it.addDimension(trial.chance(0.4) ? 1201 : trial.awkward(65),
                    stride + trial.oneOf({1, 2, 4, 6, 10}), stride,
                    stride == 1 ? trial.oneOf({1, 1, 3, 12}) : 1);
    return it.conv(1, true);
  });
}

TEST(Generators, OpenDepthwiseConvolution) {
  checkAgainstPlainLoops("window", 6, [](Trial &trial) {
    int64_t channels = trial.awkward(33) + 1;
    OpenWindow it(trial, channels, channels);
    return it.addDimensions({1, 2, 3, 5}, 701).conv(channels, trial.chance(0.7));
  });
}

TEST(Generators, OpenPooling) {
  checkAgainstPlainLoops("window", 6, [](Trial &trial) {
    int64_t size = trial.awkward(33);
    Extent channels = trial.chance(0.3) ? trial.open(size) : size;
    return OpenWindow(trial, channels, channels).addDimensions({1, 2, 3, 5}, 701).pool();
  });
}

TEST(CpuGenerators, OpenPlanarPooling) {
  checkAgainstPlainLoops("planar_window", 8, [](Trial &trial) {
    Extent channels = trial.open(trial.between(1, 3));
    return OpenWindow(trial, channels, channels).addDimensions({1, 3, 7, 21, 70}, 3300).pool();
  });
}

TEST(CpuGenerators, OpenPlanarDepthwiseConvolution) {
  checkAgainstPlainLoops("planar_window", 8, [](Trial &trial) {
    int64_t channels = trial.between(1, 3);
    OpenWindow it(trial, channels, channels);
    return it.addDimensions({1, 3, 7, 21, 70}, 3300).conv(channels, trial.chance(0.7));
  });
}

} // namespace
} // namespace tenon::testing
