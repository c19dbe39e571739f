#include "schedules/cpu/blocks/BlockMatmul.h"

#include "schedules/cpu/blocks/BlockArithmetic.h"
#include "schedules/emit/ScalarBody.h"
#include "schedules/model/Costs.h"

namespace tenon {
namespace {

/// Vector operations beside the steps: to unpack one operand, to scale one group's sums, and to
/// round and arrange one vector of activations.
constexpr double unpackOperations = 2, scaleOperations = 4, prepareOperations = 12;

/// How many times as long it takes to unpack the weights into scratch as in registers.
constexpr int64_t stagingFactor = 4;

constexpr int64_t mostStreamedRows = 8;
static_assert(mostStreamedRows < 2 * BlockTasks::fewestRows, "streamed rows are one task's");

/// The sizes and rates that the estimate of a block matmul is made of.
struct BlockWork {
  explicit BlockWork(Workload workload)
      : op(cast<BlockMatmulOp>(workload.op)), target(workload.target),
        arithmetic(BlockArithmetic::of(op, target)), rows(shapeOf(op)[0]),
        panels(shapeOf(op.getWeight())[0].fixed()),
        depth(shapeOf(op.getWeight())[1].fixed() * arithmetic.packing.block),
        weightBytes(bytesOf(op.getWeight()).fixed()), steps(real(depth / arithmetic.depth())),
        operations(operationsIn(op.getPrologue())) {}

  double cyclesOf(double count) const { return count / target.machine.simpleOpsPerCycle; }

  /// Whether a step is a product and then an addition, and not one instruction.
  bool hasSeparateAdd() const {
    return !arithmetic.isFloat() && arithmetic.dot != Dot::Int8 && !hasVnni(target);
  }

  /// A tile, all along K.
  double tileCycles(int64_t height, int64_t vectors) const {
    const MachineModel &machine = target.machine;
    double products = real(height * vectors) * (hasSeparateAdd() ? 1.3 : 1) / machine.fmasPerCycle;
    double loads = real(height + vectors) / machine.loadsPerCycle;
    double latency = hasSeparateAdd() ? 1 : machine.fmaLatency;
    double groups = real(depth / arithmetic.packing.group());
    return steps * std::max({products, loads, latency}) +
           groups * cyclesOf(real(height * vectors) * scaleOperations) + machine.loopExitCycles;
  }

  double unpackCycles() const { return real(panels) * steps * cyclesOf(unpackOperations); }

  double prepareCycles() const {
    return real(depth / target.lanes) * cyclesOf(prepareOperations + real(operations));
  }

  int64_t activationBytes() const {
    return depth * (arithmetic.isFloat() ? 4 : formatOf(arithmetic.dot).valueBytes);
  }

  BlockMatmulOp op;
  const Target &target;
  BlockArithmetic arithmetic;
  Extent rows;
  int64_t panels, depth, weightBytes;
  double steps;
  int64_t operations; ///< of the prologue
};

/// The vector registers of a staged tile: the sums, a vector of each panel, the activations and a
/// product.
int64_t tileRegisters(const BlockWork &work, const BlockMatmulKnobs &knobs) {
  return (knobs.rows + 1) * knobs.vectors + (work.hasSeparateAdd() ? 2 : 1);
}

/// Those of a streamed row: the sums and the words of each stream, the activations, a mask and an
/// operand.
int64_t streamRegisters(const BlockMatmulKnobs &knobs) { return 2 * knobs.streams + 3; }

class BlockMatmul : public TypedAlgorithm<BlockMatmulKnobsOf, Kernel> {
public:
  explicit BlockMatmul(Dot dot) : dot_(dot), name_(nameWith("blocks", dot)) {}

private:
  StringRef name() const override { return name_; }

  bool applies(Workload workload) const override {
    auto matmul = dyn_cast<BlockMatmulOp>(workload.op);
    return matmul && workload.target.device != Device::OpenClGpu &&
           matmul.getWidth() == workload.target.lanes &&
           BlockArithmetic::of(matmul, workload.target).dot == dot_ &&
           matmul.getInt8Activations() == (dot_ != Dot::None);
  }

  Space space(Workload workload) const override {
    BlockWork work(workload);
    // A knob of a loop that is never emitted has one value.
    bool mayStream = work.rows.isOpen() || work.rows <= mostStreamedRows, mayStage = work.rows != 1;
    auto ifUsed = [](bool isUsed, const KnobValues &values) {
      return isUsed ? values : KnobValues{values.front()};
    };
    return {.streamedRows = ifUsed(mayStream, allUpTo(work.rows, mostStreamedRows)),
            .streams = ifUsed(mayStream, allUpTo(work.panels, 8)),
            .prefetch = ifUsed(mayStream, {0, 2, 4, 8, 16, 32}),
            .columnTasks = countsUpTo(std::min<int64_t>(work.panels, 256)),
            .rows = allUpTo(work.rows, 8),
            .vectors = ifUsed(mayStage, allUpTo(work.panels, 4)),
            .band = ifUsed(mayStage, {4 * BlockTasks::fewestRows, 64, 96, 128, 192, 256}),
            .tasks = countsUpTo(maximum(work.rows / BlockTasks::fewestRows, 1))};
  }

  Knobs defaultKnobs(Workload workload) const override {
    BlockWork work(workload);
    const Target &target = workload.target;
    Space all = space(workload);
    auto nearest = [](const KnobValues &values, int64_t wanted) {
      return std::clamp(wanted, values.front(), values.back());
    };
    // A module for one thread may still be loaded with more.
    int64_t threads = std::max<int64_t>(target.threads, 2);
    int64_t rowsInL2 = target.l2Bytes / 2 / work.activationBytes();
    bool isWide = target.registers >= 32;
    Knobs knobs{.streamedRows = nearest(all.streamedRows, 3),
                .streams = nearest(all.streams, isWide ? 8 : 4),
                .prefetch = nearest(all.prefetch, 4),
                .columnTasks = nearest(all.columnTasks, defaultColumnTasks(work, threads)),
                .rows = nearest(all.rows, work.hasSeparateAdd() ? 5 : 6),
                .vectors = nearest(all.vectors, isWide ? 4 : 2),
                .band = nearest(all.band, std::min<int64_t>(rowsInL2, 128)),
                .tasks = nearest(all.tasks, threads)};
    while (knobs.rows > 1 && tileRegisters(work, knobs) > target.registers)
      --knobs.rows;
    return knobs;
  }

  /// Each task prepares the row and starts its streams anew, so a thread gets more than one only if
  /// they are long.
  static int64_t defaultColumnTasks(const BlockWork &work, int64_t threads) {
    constexpr int64_t longTaskBytes = 2 << 20;
    double cycles = real(work.weightBytes) / work.target.machine.memoryBytesPerCycle;
    int64_t each = std::max<int64_t>(work.weightBytes / (threads * longTaskBytes), 1);
    return std::min(tasksFor(work.target, cycles), threads * each);
  }

  Estimate estimate(Workload workload, const Knobs &knobs) const override {
    BlockWork work(workload);
    int64_t rows = std::max<int64_t>(work.rows.typical(), 1);
    BlockTasks tasks(rows, work.panels, knobs);
    int64_t bands = tasks.rowParts.fixed(), count = bands * tasks.columnParts.fixed();
    bool isStreamed = rows <= knobs.streamedRows;
    int64_t band = ceilDiv(rows, bands), height = isStreamed ? 1 : knobs.rows;
    int64_t vectors = isStreamed ? knobs.streams : knobs.vectors;
    double tiles = real(band / height) * work.tileCycles(height, vectors);
    if (band % height != 0)
      tiles += work.tileCycles(band % height, vectors);
    double groups = real(ceilDiv(work.panels, vectors));
    double compute = real(bands) * groups * tiles +
                     real(isStreamed ? rows : stagingFactor * bands) * work.unpackCycles() +
                     real(count * band) * work.prepareCycles() +
                     real(rows * work.panels) * epilogueCycles(workload);
    int64_t stagedBytes = work.activationBytes() * vectors * workload.target.lanes;
    int64_t bandBytes = band * work.activationBytes();
    double cache = reloadCycles(workload.target, real(bands * bandBytes) * groups, bandBytes);
    return {.time = elapsedTime(workload.target, {compute, cache}, count, work.weightBytes),
            .tasks = count,
            .registers = std::max(tileRegisters(work, knobs), streamRegisters(knobs)),
            .unrolled = work.arithmetic.stepsPerWord() *
                        std::max(knobs.rows * knobs.vectors, knobs.streams),
            .loadsPerStep = 1 / real(vectors) + 1 / real(std::min(rows, height)),
            .usefulShare =
                real(shapeOf(work.op)[1]) / (groups * real(vectors * workload.target.lanes)),
            .innerBytes = isStreamed ? bandBytes : stagedBytes,
            .outerBytes = bandBytes,
            .streamedBytes = bands * work.weightBytes};
  }

  LayoutPreferences preferences(Workload workload, const Knobs &) const override {
    return {.result = Layout::plain(shapeOf(workload.op->getResult(0)))};
  }

  void generate(Kernel &kernel, const Knobs &knobs) const override {
    generateBlockMatmul(kernel, knobs);
  }

  Dot dot_;
  std::string name_;
};

} // namespace

const CpuAlgorithm &blockMatmul(Dot dot) { return instanceFor<BlockMatmul>(dot); }

} // namespace tenon
