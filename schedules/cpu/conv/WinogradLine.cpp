// The loop nest of one task of a Winograd convolution in one dimension: a band of patches, as
// OpenBands.h cuts them, and a block of panels. ir/weights/TapGroups.h cuts the filter.
//
//   for image:  stage its input;  for patch:  for group of taps:  transform 8 inputs
//   for panel:
//     for each of the 8 positions:  for row tile:  sums = data * weights
//     for patch:  for vector:  transform its sums;  epilogue, of the outputs that exist
//
// A patch's outputs are a dilation apart, so that many patches interleave in a stretch of the line.
#include "ir/weights/TapGroups.h"
#include "schedules/Window.h"
#include "schedules/cpu/conv/OpenBands.h"
#include "schedules/cpu/conv/WinogradSteps.h"
#include "schedules/emit/VectorMath.h"

namespace tenon::winograd {
namespace {

Expr plusTimes(Expr sum, double factor, Expr x) { return multiplyAdd(x, x.like(factor), sum); }

/// B' d, for the points of `TapGroups`. Those of opposite signs share their even and odd parts.
Values transformData(const Values &d) {
  Expr even1 = plusTimes(d[2] + d[6], -4.25, d[4]), odd1 = plusTimes(d[1] + d[5], -4.25, d[3]);
  Expr even2 = plusTimes(plusTimes(d[6], 0.25, d[2]), -1.25, d[4]);
  Expr odd2 = plusTimes(plusTimes(d[5] + d[5], 0.5, d[1]), -2.5, d[3]);
  Expr even3 = plusTimes(plusTimes(d[6], 4, d[2]), -5, d[4]);
  Expr odd3 = plusTimes(plusTimes(d[1] + d[1], 0.5, d[5]), -2.5, d[3]);
  return {plusTimes(d[0] - d[6], 5.25, d[4] - d[2]),
          even1 + odd1,
          even1 - odd1,
          even2 + odd2,
          even2 - odd2,
          even3 + odd3,
          even3 - odd3,
          plusTimes(d[7] - d[1], 5.25, d[3] - d[5])};
}

/// A' m: output i is the sum of each point to the power i, times its m.
Values transformSums(const Values &m, int64_t tile) {
  Values even{m[1] + m[2], m[3] + m[4], m[5] + m[6]}, odd{m[1] - m[2], m[3] - m[4], m[5] - m[6]};
  Values outputs{m[0] + even[0] + even[1] + even[2]};
  for (int i = 1; i < tile; ++i) {
    const Values &pairs = i % 2 == 0 ? even : odd;
    outputs.push_back(
        plusTimes(plusTimes(pairs[0], std::ldexp(1, i), pairs[1]), std::ldexp(1, -i), pairs[2]));
  }
  outputs.back() = outputs.back() + m[7];
  return outputs;
}

class LineBand {
public:
  LineBand(Kernel &kernel, const Plan &plan)
      : kernel_(kernel), plan_(plan), groups_(cast<ConvOp>(kernel.op), plan.knobs.tile),
        window_(kernel.op), dilation_(window_.dilations[0]), stretch_(plan.knobs.tile * dilation_),
        channels_(plan.inChannels / groups_.count()), lanes_(kernel.target.lanes) {}

  /// Room for the input of a band, which may start and end within a stretch.
  Buffer stagingScratch() const {
    return scratchForLines(kernel_, 1, inputsOf(plan_.patches / dilation_ + 2).fixed(), channels_,
                           kernel_.builder.getF32Type());
  }

  /// `data` is indexed by the image's own `patches`.
  void transformInputs(const Index &image, const Range &patches, const Buffer &staged,
                       const Buffer &data) const {
    Index first = kernel_.divide(patches.begin, dilation_).first;
    Index last = kernel_.divide(patches.end - 1, dilation_).first;
    stageLines(kernel_, kernel_.arguments[0].fixed(0, image), staged,
               {first * stretch_ * groups_.stride - window_.pads[0]}, {}, {},
               inputsOf(last - first + 1));
    kernel_.loop(patches, [&](const Index &patch) {
      Index corner = (outputOf(patch) - first * stretch_) * groups_.stride;
      forEachGroup([&](const Index &group, const Index &firstTap) {
        kernel_.loop(Chunks::fixed(channels_, lanes_), [&](const Chunk &channels) {
          Lanes along{2, channels.size, lanes_};
          Values inputs;
          for (int64_t i = 0; i < TapGroups::points; ++i) {
            Index column = corner + (firstTap + i * groups_.stride) * dilation_;
            inputs.push_back(
                kernel_.splat(staged.load({0, column, channels.start}, along), lanes_));
          }
          data.store(transformData(inputs), {0, patch, group * channels_ + channels.start}, 0,
                     along);
        });
      });
    });
  }

  void finishPanel(const Index &image, const Range &patches, const Buffer &sums,
                   const Chunk &panel) const {
    Epilogue epilogue = kernel_.epilogue();
    kernel_.loop(patches, [&](const Index &patch) {
      Index first = outputOf(patch);
      kernel_.loop(Chunks::fixed(panel.size, lanes_), [&](const Chunk &channels) {
        Values m =
            sums.load({0, patch, channels.start}, {0, TapGroups::points}, {2, lanes_, lanes_});
        Index column = first;
        for (Expr output : transformSums(m, plan_.knobs.tile)) {
          kernel_.ifInside(column, plan_.width, [&] {
            epilogue.store(output, {image, panel.start + channels.start, column}, 2,
                           {1, channels.size, lanes_});
          });
          column = column + dilation_;
        }
      });
    });
  }

private:
  /// The position of a patch's first output.
  Index outputOf(const Index &patch) const {
    auto [stretch, phase] = kernel_.divide(patch, dilation_);
    return stretch * stretch_ + phase;
  }

  /// How many input positions the patches of some stretches read.
  Index inputsOf(const Index &stretches) const {
    int64_t lastTap = *llvm::max_element(groups_.firstTaps) + (groups_.length - 1) * groups_.stride;
    return (stretches * stretch_ - 1) * groups_.stride + lastTap * dilation_ + 1;
  }

  /// A loop for each phase of the stride, whose groups are evenly spaced.
  void forEachGroup(function_ref<void(const Index &group, const Index &firstTap)> body) const {
    int64_t spacing = groups_.length * groups_.stride;
    for (int64_t first = 0, count = 0; first < groups_.count(); first += count) {
      int64_t phase = groups_.firstTaps[first];
      count = ceilDiv(groups_.taps - phase, spacing);
      kernel_.loop(count, [&](const Index &i) { body(first + i, phase + i * spacing); });
    }
  }

  Kernel &kernel_;
  const Plan &plan_;
  TapGroups groups_;
  Window window_;
  int64_t dilation_;
  int64_t stretch_; ///< the outputs that interleaved patches have between them
  int64_t channels_, lanes_;
};

} // namespace

void generateLine(Kernel &kernel, const Plan &plan) {
  OpenTask task(kernel, plan);
  LineBand band(kernel, plan);
  Buffer staged = band.stagingScratch();
  auto forEachImage = [&](const Buffer &transformed, auto body) {
    forEachLine(kernel, task.patches, plan.patchesAcross,
                [&](const Index &image, const Range &own) {
                  body(image, own, transformed.from(1, image * plan.patchesAcross));
                });
  };

  forEachImage(task.data, [&](const Index &image, const Range &patches, const Buffer &data) {
    band.transformInputs(image, patches, staged, data);
  });
  task.forEachPanel([&](const Chunk &panel) {
    forEachImage(task.sums, [&](const Index &image, const Range &patches, const Buffer &sums) {
      band.finishPanel(image, patches, sums, panel);
    });
  });
}

} // namespace tenon::winograd
