#include "autotune/model/Features.h"

#include "ir/weights/Sparsity.h"
#include "schedules/Description.h"

#include "llvm/Support/xxhash.h"

namespace tenon::autotune {
namespace {

constexpr size_t knobSlots = 28;
constexpr double nominalHertz = 3e9;

int32_t share(double value) { return static_cast<int32_t>(std::lround(100 * value)); }

int32_t logarithm(double value, double unit = 1) {
  return share(std::log2(std::clamp(value / std::max(unit, 1e-9), 1e-6, 1e18)));
}

int32_t code(StringRef name) { return static_cast<int32_t>(llvm::xxh3_64bits(name) % 1000); }

/// A kernel that must leave a layout other than its own transposes as it stores, which no estimate
/// knows.
int32_t fixedLayoutOf(const Task &task) {
  const Layout &layout = task.excerpt.resultLayout();
  bool isRowMajor = layout.innerDimension() == std::ssize(layout.dimensions) - 1;
  return task.hasFixedLayout ? 1 + isRowMajor : 0;
}

/// A knob's name decides its slot, so that algorithms share what is learnt about "unroll", say.
void appendKnobs(Features &features, const Schedule &schedule) {
  std::array<int32_t, knobSlots> slots{};
  for (const auto &[name, value] : schedule.values) {
    size_t slot = code(name) % knobSlots;
    for (size_t tried = 0; slots[slot] != 0 && tried < knobSlots; ++tried)
      slot = (slot + 1) % knobSlots;
    slots[slot] = logarithm(static_cast<double>(value) + 2);
  }
  llvm::append_range(features, slots);
}

} // namespace

Features featuresOf(const Task &task, const Candidate &candidate) {
  auto real = [](int64_t value) { return static_cast<double>(value); };
  Operation *op = task.kernels.front();
  const Target &target = task.target;
  const Estimate &estimate = candidate.estimate;
  const Schedule &schedule = candidate.schedule;

  double density = candidate.algorithm->isSparse()
                       ? densityOf(op, {schedule["block_rows"], schedule["block_columns"]})
                       : 1;
  double flops = real(flopsOf(op)) * density, threads = real(target.threads);
  double inputBytes = op->getNumOperands() > 0 ? real(bytesOf(op->getOperand(0))) : 0;
  double weightBytes = isa<MatmulOp, ConvOp>(op) ? real(bytesOf(op->getOperand(1))) * density : 0;
  double resultBytes = real(bytesOf(op->getResult(0))), tiles = real(estimate.tasks);
  double results = real(countOf(shapeOf(op->getResult(0))));

  Features features{
      featureVersion,
      logarithm(estimate.time.cycles()),
      // The workload and the machine.
      code(schedule.name),
      code(kindOf(op)),
      static_cast<int32_t>(target.device),
      logarithm(threads),
      logarithm(flops),
      logarithm(flops, results),
      logarithm(density),
      logarithm(inputBytes, real(target.l2Bytes)),
      logarithm(weightBytes, real(target.l2Bytes)),
      logarithm(resultBytes, real(target.l2Bytes)),
      logarithm(real(task.coldBytes), real(target.l2Bytes)),
      fixedLayoutOf(task),
      // The hot loop.
      share(real(estimate.registers) / real(target.registers)),
      logarithm(real(estimate.unrolled)),
      share(estimate.loadsPerStep),
      share(estimate.usefulShare),
      logarithm(flops, estimate.time.cycles() * threads * real(target.lanes)),
      // Footprints and arithmetic intensity.
      logarithm(real(estimate.innerBytes), real(target.l1Bytes)),
      logarithm(real(estimate.outerBytes), real(target.l2Bytes)),
      logarithm(real(estimate.streamedBytes), weightBytes + 1),
      logarithm(flops, real(estimate.streamedBytes) + inputBytes + resultBytes),
      logarithm(real(estimate.streamedBytes), estimate.time.cycles()),
      logarithm(resultBytes / tiles, real(target.l1Bytes)),
      // The balance between threads.
      logarithm(tiles, threads),
      share(tiles / real(roundUp(std::max<int64_t>(estimate.tasks, 1), target.threads))),
      logarithm(estimate.time.cycles() * std::min(tiles, threads), tiles),
      logarithm(real(estimate.innerBytes + estimate.outerBytes), real(target.l2Bytes)),
  };
  appendKnobs(features, schedule);
  assert(areCurrent(features));
  return features;
}

double estimatedSeconds(const Features &features) {
  return std::exp2(features[1] / 100.0) / nominalHertz;
}

} // namespace tenon::autotune
