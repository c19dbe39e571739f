#include "schedules/gpu/gemm/Staging.h"

#include "ir/SumType.h"

namespace tenon::gpu {
namespace {

/// The banks of local memory. Each serves one float at a time, and consecutive floats lie in
/// consecutive banks.
constexpr int64_t banks = 32;

/// With more multiply-adds in a loop's body, clang hoists most of the body's loads to its top,
/// where each takes a register.
constexpr int64_t mostMultiplyAddsInOrder = 512;

/// It may also do so whenever more than `shortStep` ks are unrolled. A work-item then has registers
/// left to stage only `mostCopiedInLongStep` floats.
constexpr int64_t shortStep = 8, mostCopiedInLongStep = 24;

/// What a branch in a step costs, since no load can start across it.
constexpr double branchInstructions = 32;

/// The floats of padding after each vector's worth of ks, which avoid bank conflicts. Without them,
/// neighbouring work-items that store one row at ks a vector apart would all hit one bank.
int64_t paddingFor(int64_t k) {
  int64_t vectors = ceilDiv(k, widestVector);
  return vectors == 1 ? 0 : roundUp(ceilDiv(banks, vectors), widestVector);
}

} // namespace

StagingKnobs<KnobValues> stagingSpace() {
  return {.kStep = {4, 8, 16, 32, 64}, .unroll = {1, 2, 4, 8, 16}, .buffers = {1, 2}};
}

StagingKnobs<KnobValues> defaultStagingSpace() {
  return {.kStep = {8, 16}, .unroll = {16}, .buffers = {2}};
}

Layout stagedLayout(int64_t buffers, int64_t rows, int64_t k) {
  int64_t vectors = ceilDiv(k, widestVector), floats = widestVector * rows;
  Layout padded = Layout::plain({buffers, vectors, floats + paddingFor(k)});
  Layout used = unwrap(padded.sliced({0, 0, 0}, {1, 1, 1}, {buffers, vectors, floats}));
  return unwrap(used.reshaped({buffers, vectors * widestVector, rows})).transposed({0, 2, 1});
}

int64_t stagedBytes(int64_t buffers, int64_t rows, int64_t k) {
  return localBytesOf(buffers * ceilDiv(k, widestVector) * (widestVector * rows + paddingFor(k)));
}

StagedTile::StagedTile(WorkGroup &kernel, Operand operand, int64_t rows, const Staging &staging)
    : kernel_(&kernel), operand_(std::move(operand)), staging_(staging),
      memory_(kernel.scratch(stagedLayout(staging.buffers, rows, staging.kStep),
                             sumTypeOf(kernel.arguments[0].element()))) {
  int64_t along = operand_.innerDimension;
  std::array<int64_t, 2> extents{rows, staging.kStep};
  int64_t width = widthFor(std::gcd(extents[along], commonDivisorOf(operand_.run)));
  lanes_ = {along, width, width};
  vectors_ = {extents[1 - along], extents[along] / width};
}

StagedTile StagedTile::from(Index first) const {
  StagedTile stage = *this;
  stage.firstRow_ = std::move(first);
  return stage;
}

Buffer StagedTile::bufferOf(const Index &step) const {
  return memory_.fixed(0, kernel_->divide(step, staging_.buffers).second);
}

Point StagedTile::placeOf(const Index &vector) const {
  Point digits = kernel_->split(vector, vectors_), point(2);
  point[1 - lanes_.dimension] = digits[0];
  point[lanes_.dimension] = digits[1] * lanes_.width;
  return point;
}

/// In a convolution, K counts taps and then channels. If a step stays within one tap, its first k
/// is written as tap * channels + channel, so that `Index` divides it by the channels just once.
Index StagedTile::firstKOf(const Index &step) const {
  Extent run = operand_.run;
  if (operand_.innerDimension != 1 || run == operand_.k || run.isOpen() ||
      run % staging_.kStep != 0)
    return step * staging_.kStep;
  auto [runs, steps] = kernel_->divide(step, run / staging_.kStep);
  return steps * staging_.kStep + runs * run;
}

Expr StagedTile::loadVector(const Index &vector, const Index &step) const {
  auto widthAlong = [&](int64_t d) { return lanes_.dimension == d ? lanes_.width : 1; };
  Point place = placeOf(vector);
  Index row = kernel_->clamp(firstRow_ + place[0], operand_.rows, widthAlong(0));
  Index k = firstKOf(step) + place[1];
  if (operand_.k % staging_.kStep == 0)
    return operand_.load({row, k}, lanes_);
  Expr value = operand_.load({row, kernel_->clamp(k, operand_.k, widthAlong(1))}, lanes_);
  return select(kernel_->value(k) < operand_.k, value, value.like(0));
}

Values StagedTile::load(const Index &step) const {
  Values vectors;
  for (int64_t first = 0, count = countOf(vectors_); first < count; first += kernel_->items)
    vectors.push_back(loadVector(kernel_->min(kernel_->itemNumber + first, count - 1), step));
  return vectors;
}

void StagedTile::store(const Values &vectors, const Index &step) const {
  for (int64_t round = 0; round < std::ssize(vectors); ++round) {
    Index number = kernel_->itemNumber + round * kernel_->items;
    kernel_->ifInside(number, countOf(vectors_),
                      [&] { bufferOf(step).store(vectors[round], placeOf(number), lanes_); });
  }
}

void StagedTile::copy(const Index &step) const {
  kernel_->loop(ceilDiv(countOf(vectors_), kernel_->items), [&](const Index &round) {
    Index number = round * kernel_->items + kernel_->itemNumber;
    kernel_->ifInside(number, countOf(vectors_), [&] {
      bufferOf(step).store(loadVector(number, step), placeOf(number), lanes_);
    });
  });
}

Values multiplyStaged(const WorkGroup &kernel, const ItemTile &tile, const Buffer &a,
                      const Buffer &b, const Staging &staging, Values accumulators) {
  const GemmTiling &tiling = tile.tiling();
  auto addK = [&](const Index &k, int64_t, Values sums) {
    return tile.step(
        std::move(sums),
        [&](int64_t row) {
          return loadInVectors(kernel, a, {tile.row(0), k}, tiling.itemRows, row);
        },
        [&](int64_t vector) {
          return b.load({tile.column(vector), k}, {0, tiling.width, tiling.width});
        });
  };
  return kernel.unrolledLoop(staging.kStep, staging.unroll, std::move(accumulators), addK);
}

Values sumStagedSteps(WorkGroup &kernel, ArrayRef<StagedTile> stages, const Staging &staging,
                      const Range &steps, SumBlocking blocking, const Values &initial,
                      function_ref<Values(const Index &, Values)> add) {
  auto copy = [&](const Index &step) {
    for (const StagedTile &stage : stages)
      stage.copy(step);
  };
  auto copyThenAdd = [&](const Index &step, Values accumulators) {
    copy(step);
    kernel.barrier();
    return add(step, std::move(accumulators));
  };
  // The last step loads itself again, which spares the loop a branch.
  auto addWhileLoading = [&](const Index &step, Values accumulators) {
    Index next = kernel.min(step + 1, steps.end - 1);
    auto loaded =
        llvm::map_to_vector<2>(stages, [&](const StagedTile &it) { return it.load(next); });
    accumulators = add(step, std::move(accumulators));
    for (auto [stage, vectors] : llvm::zip(stages, loaded))
      stage.store(vectors, step + 1);
    return accumulators;
  };

  bool overlaps = staging.buffers > 1 && !isSurelyAtMost((steps.end - steps.begin).high(), 1);
  if (overlaps) {
    kernel.ifInside(steps.begin, steps.end, [&] {
      for (const StagedTile &stage : stages)
        stage.store(stage.load(steps.begin), steps.begin);
    });
    kernel.barrier();
  }
  return blockedSum(kernel, steps, blocking, initial, [&](const Range &some, const Values &start) {
    return kernel.loop(some, start, [&](const Index &step, Values accumulators) {
      accumulators = overlaps ? addWhileLoading(step, std::move(accumulators))
                              : copyThenAdd(step, std::move(accumulators));
      kernel.barrier();
      return accumulators;
    });
  });
}

void addStagedSteps(Work &work, const GpuModel &gpu, const GemmTiling &tiling,
                    const Staging &staging, double steps, ArrayRef<StagedOperand> operands) {
  bool overlaps = staging.buffers > 1;
  int64_t k = staging.kStep;
  double instructions = real(k * (tiling.itemRows + tiling.itemColumns())) +
                        (overlaps ? 1 : 2) * gpu.barrierInstructions;
  // A store that only some work-items make is in a branch, into which compilers move its load.
  bool isEven = true;
  int64_t copied = 0;
  for (auto [rows, perElement, runsAlongK] : operands) {
    isEven = isEven && rows * k % (work.items * widestVector) == 0;
    int64_t elements = roundUp(ceilDiv(rows * k, work.items), widestVector);
    copied += elements;
    instructions += real(elements) * perElement;
    // Vectors along K each lie in a row of their own, and so keep an address and bounds as well.
    work.heldRegisters += overlaps ? elements * (runsAlongK ? 2 : 1) : 0;
    work.localBytes += stagedBytes(staging.buffers, rows, k);
    work.globalBytes +=
        steps * (runsAlongK ? real(rows) * sectorBytes(gpu, k) : real(k) * sectorBytes(gpu, rows));
  }
  int64_t accumulators = tiling.itemRows * tiling.itemColumns(),
          unrolled = std::min(staging.unroll, k);
  bool isCrowded = unrolled > shortStep && copied > mostCopiedInLongStep;
  if (isCrowded || unrolled * accumulators > mostMultiplyAddsInOrder)
    work.heldRegisters += unrolled * (tiling.itemRows + tiling.itemColumns());
  double multiplyAdds = real(k * accumulators);
  double hidden =
      overlaps && isEven ? std::min((instructions + multiplyAdds) / gpu.memoryLatency, 1.0) : 0;
  work.instructions += steps * (instructions + (isEven ? 0 : branchInstructions));
  work.memoryStalls += hidden + steps * (1 - hidden);
}

} // namespace tenon::gpu
