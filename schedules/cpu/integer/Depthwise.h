// The algorithm for depthwise convolutions of bytes: Depthwise.cpp has its space, default and
// estimate, and DepthwiseLoops.cpp its generator.
#pragma once

#include "ir/target/Dots.h"
#include "schedules/Algorithm.h"
#include "schedules/Window.h"
#include "schedules/emit/Kernel.h"

namespace tenon {

template <typename T>
struct DepthwiseKnobs {
  T band;          ///< output rows that each group of channels goes through at a time
  T unroll;        ///< output columns in the loop's body
  T rowBlocks;     ///< tasks along the batch and the output's rows
  T channelBlocks; ///< tasks along the channels

  void forEach(auto &&knob) {
    knob("band", band);
    knob("unroll", unroll);
    knob("row_blocks", rowBlocks);
    knob("channel_blocks", channelBlocks);
  }
};

/// The channels in a group: a vector of bytes. OpenCL C has no vectors of so many lanes.
inline int64_t groupSizeOf(const Target &target) {
  return target.lanes * (target.device == Device::Cpu ? 4 : 1);
}

inline Chunks channelGroupsOf(Workload workload) {
  return Chunks::fixed(shapeOf(workload.op->getResult(0))[1], groupSizeOf(workload.target));
}

/// How many of a window's columns the next window does not share.
inline int64_t newColumnsOf(const Window &window) {
  int64_t stride = window.strides.back(), dilation = window.dilations.back();
  return stride % dilation == 0 ? std::min(stride / dilation, window.extents.back())
                                : window.extents.back();
}

void generateDepthwise(Kernel &kernel, Dot dot, const DepthwiseKnobs<int64_t> &knobs);

} // namespace tenon
