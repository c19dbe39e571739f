#include "schedules/cpu/nest/NestDefault.h"

#include "schedules/cpu/Tasks.h"
#include "schedules/cpu/nest/NanScan.h"

namespace tenon {
namespace {

using Knobs = NestKnobs<int64_t>;
using Space = NestKnobs<KnobValues>;

constexpr int64_t mostStagedBytes = 16 << 20;

/// How many register tiles are refined: of each start, and of all.
constexpr size_t tilesOfStart = 6, tilesInAll = 24;

/// The widest window whose loop is tried unrolled whole.
constexpr int64_t mostTaps = 9;

/// A longer body gains nothing, and LLVM spills more as it reorders it.
constexpr int64_t mostUnrolledByDefault = 64;

KnobValues between(int64_t begin, int64_t end) {
  auto numbers = llvm::seq(begin, std::max(end, begin + 1));
  return {numbers.begin(), numbers.end()};
}

struct Candidate {
  Knobs knobs;
  double cycles;
};

/// The sides that a tile may have along the result's axes, and the one that is no side.
SmallVector<TileSide> sidesOf(const KnobValues &axes, const KnobValues &counts) {
  SmallVector<TileSide> sides{{0, 1}};
  for (int64_t axis : axes)
    for (int64_t count : llvm::drop_begin(counts))
      sides.push_back({axis, count});
  return sides;
}

/// The choices that decide which register tile is best: the axis of the vectors, the units that
/// add, and whether a window's loop is innermost and unrolled, so that rows share its loads.
std::vector<Knobs> startsOf(const NestModel &model, const Space &space) {
  const Computation &computation = model.computation;
  SmallVector<std::pair<int64_t, int64_t>> loops{{space.innerAxis.back(), 1}};
  for (int64_t axis : space.innerAxis) {
    auto isWindow = [&](const Access &access) {
      return llvm::any_of(space.rowAxis,
                          [&](int64_t it) { return Tiling::slides(access, axis, it); });
    };
    if (Extent taps = computation.extents[axis];
        taps.isFixed() && taps <= mostTaps && llvm::any_of(computation.accesses, isWindow))
      loops.emplace_back(axis, taps.fixed());
  }
  std::vector<Knobs> starts;
  for (int64_t vectorAxis : space.vectorAxis)
    for (int64_t fma : space.fma)
      for (auto [innerAxis, unroll] : loops)
        starts.push_back({.vectorAxis = vectorAxis,
                          .vectors = 1,
                          .rows = 1,
                          .columns = 1,
                          .innerAxis = innerAxis,
                          .unroll = unroll,
                          .scan = space.scan.back(),
                          .fma = fma,
                          .tasks = std::min(model.workload.target.threads, space.tasks.back())});
  return starts;
}

/// The register tiles that go with `knobs` and have the fastest hot loops.
std::vector<Candidate> bestTiles(const NestModel &model, const Space &space, Knobs knobs) {
  int64_t registers = model.workload.target.registers;
  SmallVector<TileSide> allColumns = sidesOf(space.columnAxis, space.columns);
  std::vector<Candidate> tiles;
  for (TileSide rows : sidesOf(space.rowAxis, space.rows)) {
    for (TileSide columns : allColumns) {
      std::tie(knobs.rowAxis, knobs.rows) = std::pair(rows.axis, rows.count);
      std::tie(knobs.columnAxis, knobs.columns) = std::pair(columns.axis, columns.count);
      for (knobs.vectors = 1; knobs.vectors <= space.vectors.back() &&
                              rows.count * columns.count * knobs.vectors < registers;
           ++knobs.vectors) {
        Tiling tiling = model.tilingOf(knobs);
        if (tiling.isLegal() && model.registersOf(tiling, knobs) <= registers)
          tiles.push_back({knobs, model.bestCyclesOf(tiling, knobs)});
      }
    }
  }
  std::ranges::sort(tiles, {}, &Candidate::cycles);
  tiles.resize(std::min(tiles.size(), tilesOfStart));
  return tiles;
}

/// Tries the values of some knobs, and keeps those that lower the estimate.
class Refinement {
public:
  Refinement(const NestModel &model, const Space &space, const Knobs &start)
      : best{start, HUGE_VAL}, model_(model), space_(space), firstUnroll_(start.unroll) {
    offer(start);
    varyOrder();
    varyDepth();
    vary(&Knobs::innerAxis, space.innerAxis);
    vary(&Knobs::unroll, space.unroll);
    varyTasks();
    vary(&Knobs::scan, space.scan);
    varyOrder();
  }

  Candidate best;

private:
  void offer(const Knobs &knobs) {
    if (faultOf(model_, knobs))
      return;
    Estimate estimate = model_.estimate(knobs);
    if (estimate.registers <= model_.workload.target.registers &&
        (knobs.unroll <= firstUnroll_ || estimate.unrolled <= mostUnrolledByDefault) &&
        estimate.time.cycles() < best.cycles)
      best = {knobs, estimate.time.cycles()};
  }

  void vary(int64_t Knobs::*knob, const KnobValues &values) { vary(best.knobs, knob, values); }

  void vary(Knobs knobs, int64_t Knobs::*knob, const KnobValues &values) {
    for (int64_t value : values) {
      knobs.*knob = value;
      offer(knobs);
    }
  }

  void varyKept(Knobs knobs, int64_t Knobs::*knob, const KnobValues &values) {
    for (knobs.kept = 0; knobs.kept <= space_.kept.back(); ++knobs.kept)
      for (knobs.staging = 0; knobs.staging <= 1; ++knobs.staging)
        vary(knobs, knob, values);
  }

  void varyOrder() { varyKept(best.knobs, &Knobs::band, space_.band); }

  /// Sections decide what fits in cache, and so which input is best kept. They also add
  /// code, and so have to gain clearly.
  void varyDepth() {
    constexpr double margin = 0.97;
    Candidate whole = best;
    Knobs knobs = best.knobs;
    knobs.band = 0;
    varyKept(knobs, &Knobs::depth, space_.depth);
    if (best.cycles > margin * whole.cycles)
      best = whole;
  }

  /// Spare tasks let threads help each other, which no estimate sees. But each task scans anew.
  void varyTasks() {
    const Target &target = model_.workload.target;
    Knobs knobs = best.knobs;
    knobs.tasks = defaultTasks(target, best.cycles * real(target.threads));
    best.cycles = HUGE_VAL;
    offer(knobs);
    if (knobs.scan)
      vary(&Knobs::tasks, {std::min(knobs.tasks, std::max<int64_t>(target.threads, 2))});
  }

  const NestModel &model_;
  const Space &space_;
  int64_t firstUnroll_;
};

} // namespace

Space nestSpace(const NestModel &model) {
  constexpr int64_t mostKept = 4, mostRows = 16, mostColumns = 4, mostVectors = 12;
  constexpr int64_t leastDepth = 16, mostDepth = 4096;
  const Computation &computation = model.computation;
  KnobValues bands = countsUpTo(256);
  bands.insert(bands.begin(), 0);
  KnobValues depths{0};
  for (int64_t depth = leastDepth; depth <= mostDepth; depth *= 2)
    if (llvm::any_of(computation.reduction(), [&](Extent it) { return it.isOpen() || it > depth; }))
      depths.push_back(depth);
  // OpenCL's compilers choose their own instructions.
  bool isNative = model.workload.target.device == Device::Cpu;
  return {.vectorAxis = between(0, computation.axisCount()),
          .vectors = allUpTo(mostVectors),
          .rowAxis = between(0, computation.rank),
          .rows = allUpTo(mostRows),
          .columnAxis = between(0, computation.rank),
          .columns = allUpTo(computation.rank > 1 ? mostColumns : 1),
          .innerAxis = between(computation.rank, computation.axisCount()),
          .unroll = {1, 2, 3, 4, 5, 7, 8, 9, 16, 25},
          .kept = between(0, std::min<int64_t>(std::ssize(computation.accesses), mostKept)),
          .staging = {0, 1},
          .band = bands,
          .depth = depths,
          .scan = between(0, 1 + (isNative && !safeRangesOf(model.op).empty())),
          .fma = between(0, 1 + (isNative && model.canAddByFma())),
          .tasks = taskCounts()};
}

std::optional<StringRef> faultOf(const NestModel &model, const Knobs &knobs) {
  NestPlan plan(model.tilingOf(knobs), knobs);
  if (!plan.tiling.isLegal())
    return "needs the sides of its tile along different axes that are long enough, axis 0 for a "
           "side of 1, rows before columns, and no vectors along a diagonal";
  Extent stagedBytes = 0;
  for (const Access &access : model.computation.accesses)
    if (plan.isStaged(access))
      stagedBytes += productOf(plan.panelOf(access)) * bytesOf(elementOf(access.tensor));
  if (knobs.staging && stagedBytes == 0)
    return "has no input to stage: one that has the axis of the vectors, and none but the kept "
           "input's";
  if (stagedBytes.lowest() > mostStagedBytes)
    return "stages more than 16 MB";
  if (knobs.band > 0 && plan.bands() == 1)
    return "has a band that cuts nothing; that is band=0";
  return std::nullopt;
}

Knobs defaultNest(const NestModel &model) {
  Space space = nestSpace(model);
  std::vector<Candidate> tiles;
  for (const Knobs &start : startsOf(model, space))
    llvm::append_range(tiles, bestTiles(model, space, start));
  std::ranges::sort(tiles, {}, &Candidate::cycles);
  tiles.resize(std::min(tiles.size(), tilesInAll));

  Candidate best{startsOf(model, space).front(), HUGE_VAL};
  for (const Candidate &tile : tiles)
    if (Candidate refined = Refinement(model, space, tile.knobs).best; refined.cycles < best.cycles)
      best = refined;
  return best.knobs;
}

} // namespace tenon
