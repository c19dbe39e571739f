// The loop nest of one task of a Winograd convolution in one dimension: a band of patches, as
// OpenBands.h cuts them, and a block of panels.
//
//   for image:  stage its input;  for patch:  transform that
//   for panel:
//     for position of the transformed patch:  for row tile:  sums = data * weights
//     for patch:  for vector:  transform its sums;  epilogue, of the outputs that exist
//
// A patch's outputs are a dilation apart, so that many patches interleave in a stretch of the line.
#include "schedules/cpu/conv/OpenBands.h"
#include "schedules/cpu/conv/WinogradSteps.h"

namespace tenon::winograd {
namespace {

class LineBand {
public:
  LineBand(Kernel &kernel, const Plan &plan)
      : kernel_(kernel), plan_(plan), axis_(plan.horizontal), stretch_(axis_.tile * plan.dilation) {
  }

  /// Room for the input of a band, which may start and end within a stretch.
  Buffer stagingScratch() const {
    return scratchForLines(kernel_, 1, inputsOf(plan_.patches / plan_.dilation + 2).fixed(),
                           plan_.inChannels, kernel_.builder.getF32Type());
  }

  /// `data` is indexed by the image's own `patches`.
  void transformInputs(const Index &image, const Range &patches, const Buffer &staged,
                       const Buffer &data) const {
    Index first = kernel_.divide(patches.begin, plan_.dilation).first;
    Index last = kernel_.divide(patches.end - 1, plan_.dilation).first;
    stageLines(kernel_, kernel_.arguments[0].fixed(0, image), staged,
               {first * stretch_ * axis_.stride - cast<ConvOp>(kernel_.op).getPads()[0]}, {}, {},
               inputsOf(last - first + 1));
    kernel_.loop(patches, [&](const Index &patch) {
      Index corner = (outputOf(patch) - first * stretch_) * axis_.stride;
      transformInput(kernel_, plan_, staged.from(1, corner), data, Patch::whole(plan_, patch));
    });
  }

  void finishPanel(const Index &image, const Range &patches, const Buffer &sums,
                   const Chunk &panel) const {
    int64_t lanes = kernel_.target.lanes;
    Epilogue epilogue = kernel_.epilogue();
    kernel_.loop(patches, [&](const Index &patch) {
      Index first = outputOf(patch);
      kernel_.loop(Chunks::fixed(panel.size, lanes), [&](const Chunk &channels) {
        auto finish = [&](int64_t, const Values &outputs) {
          Index column = first;
          for (Expr output : outputs) {
            kernel_.ifInside(column, plan_.width, [&] {
              epilogue.store(output, {image, panel.start + channels.start, column}, 2,
                             {1, channels.size, lanes});
            });
            column = column + plan_.dilation;
          }
        };
        transformResult(kernel_, plan_, sums.from(2, channels.start), Patch::whole(plan_, patch),
                        finish);
      });
    });
  }

private:
  /// The position of a patch's first output.
  Index outputOf(const Index &patch) const {
    auto [stretch, phase] = kernel_.divide(patch, plan_.dilation);
    return stretch * stretch_ + phase;
  }

  /// How many input positions the patches of some stretches read.
  Index inputsOf(const Index &stretches) const {
    return axis_.reach(stretches * axis_.tile) * plan_.dilation;
  }

  Kernel &kernel_;
  const Plan &plan_;
  const WinogradAxis &axis_;
  int64_t stretch_; ///< the outputs that interleaved patches have between them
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
