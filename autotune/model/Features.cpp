#include "autotune/model/Features.h"

#include "ir/BlockQuantization.h"
#include "schedules/Description.h"

#include "llvm/Support/xxhash.h"

namespace tenon::autotune {
namespace {

/// A knob has the same column in every algorithm, so that what is learnt about "unroll", say,
/// carries over. Add new knobs at the end, where there are spare columns: a column that moves makes
/// the prior and all records' features wrong. The model sees a knob that is not listed only through
/// its effect on the estimate.
constexpr llvm::StringLiteral knobsByColumn[] = {
    // The register tile and its loop.
    "rows", "columns", "vectors", "width", "unroll", "partials", "depth", "span", "tile", "levels",
    "vector_axis",
    // Blocking, and the division among threads.
    "row_blocks", "column_blocks", "channel_blocks", "query_blocks", "token_blocks", "tiles",
    "sections", "parts", "band", "rows_outer",
    // Layouts and memory.
    "channel_block", "block_rows", "block_columns", "prefetch", "prefetch_result", "staging",
    "streams",
    // Work-groups.
    "items", "members", "group_rows", "group_columns", "slices",
    // Programs.
    "strip",
    // More for work-groups.
    "splits", "buffers",
    // Loop nests.
    "row_axis", "column_axis", "inner_axis", "kept", "scan", "fma"};
static_assert(std::size(knobsByColumn) <= knobColumns);

constexpr double nominalHertz = 3e9;

int32_t hundredths(double value) { return static_cast<int32_t>(std::lround(100 * value)); }

int32_t logarithm(double value, double unit = 1) {
  return hundredths(std::log2(std::clamp(value / std::max(unit, 1e-9), 1e-6, 1e18)));
}

/// A number that stands for a name.
int32_t code(StringRef name) { return static_cast<int32_t>(llvm::xxh3_64bits(name) % 1000); }

/// 0 if the kernel chooses its result's layout, 2 if that is fixed as row-major, and otherwise 1.
/// With a fixed layout it may have to transpose as it stores, which no estimate allows for.
int32_t fixedLayoutOf(const Task &task) {
  const Layout &layout = task.extracted.resultLayout();
  bool isRowMajor = layout.innerDimension() == std::ssize(layout.dimensions) - 1;
  if (!task.hasFixedLayout)
    return 0;
  return isRowMajor ? 2 : 1;
}

/// A knob that the schedule lacks is 0, and any other is above that.
void appendKnobs(Features &features, const Schedule &schedule) {
  std::array<int32_t, knobColumns> columns{};
  for (auto [column, name] : llvm::zip(columns, knobsByColumn))
    if (auto knob = schedule.values.find(std::string_view(name)); knob != schedule.values.end())
      column = logarithm(real(knob->second) + 2);
  llvm::append_range(features, columns);
}

} // namespace

Features featuresOf(const Task &task, const Candidate &candidate) {
  Operation *op = task.kernels.front();
  const Target &target = task.target;
  const Estimate &estimate = candidate.estimate;
  const Time &time = estimate.time;
  const Schedule &schedule = candidate.schedule;
  double cycles = time.cycles();

  double density = storedShareOf(op, schedule);
  double flops = real(flopsOf(op)) * density, threads = real(target.threads);
  double inputBytes = op->getNumOperands() > 0 ? real(bytesOf(op->getOperand(0))) : 0;
  double weightBytes =
      isa<MatmulOp, BlockMatmulOp, ConvOp>(op) ? real(bytesOf(op->getOperand(1))) * density : 0;
  double resultBytes = real(bytesOf(op->getResult(0))), tasks = real(estimate.tasks);
  double results = real(productOf(shapeOf(op->getResult(0))));

  Features features{
      featureVersion,
      logarithm(cycles),
      // What the estimated time is spent on.
      logarithm(time.compute, cycles),
      logarithm(time.cache, cycles),
      logarithm(time.crossCore, cycles),
      logarithm(time.imbalance, cycles),
      logarithm(time.scheduling, cycles),
      logarithm(time.memory, cycles),
      logarithm(time.launch, cycles),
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
      hundredths(real(estimate.registers) / real(target.registers)),
      logarithm(real(estimate.unrolled)),
      hundredths(estimate.loadsPerStep),
      hundredths(estimate.usefulShare),
      logarithm(flops, cycles * threads * real(target.lanes)),
      // Footprints and arithmetic intensity.
      logarithm(real(estimate.innerBytes), real(target.l1Bytes)),
      logarithm(real(estimate.outerBytes), real(target.l2Bytes)),
      logarithm(real(estimate.streamedBytes), weightBytes + 1),
      logarithm(flops, real(estimate.streamedBytes) + inputBytes + resultBytes),
      logarithm(real(estimate.streamedBytes), cycles),
      logarithm(resultBytes / tasks, real(target.l1Bytes)),
      // The balance between threads.
      logarithm(tasks, threads),
      hundredths(tasks / real(roundUp(std::max<int64_t>(estimate.tasks, 1), target.threads))),
      logarithm(cycles * std::min(tasks, threads), tasks),
      logarithm(real(estimate.innerBytes + estimate.outerBytes), real(target.l2Bytes)),
  };
  appendKnobs(features, schedule);
  invariant(areCurrent(features), "the features have their declared count");
  return features;
}

double estimatedSeconds(const Features &features) {
  return std::exp2(features[1] / 100.0) / nominalHertz;
}

} // namespace tenon::autotune
