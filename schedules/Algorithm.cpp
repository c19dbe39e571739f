#include "schedules/Algorithm.h"

#include "ir/target/GpuModel.h"
#include "ir/weights/Sparsity.h"
#include "schedules/Description.h"
#include "schedules/SparseShape.h"
#include "schedules/cpu/Algorithms.h"
#include "schedules/gpu/Algorithms.h"

#include "llvm/ADT/StringExtras.h"

namespace tenon {
namespace {

/// Estimates are rough, and a sparse layer among dense ones changes their layouts, so it must
/// promise less than this much of the dense time.
constexpr double sparseMargin = 0.78;

struct Candidate {
  const Algorithm *algorithm;
  Schedule schedule;
  double cycles;
};

/// The sparse time over the dense time, whichever is worse of weights from memory and from cache.
double ratioOf(Workload workload, const Candidate &sparse, const Candidate &dense) {
  Target cached = workload.target;
  cached.machine.memoryBytesPerCycle = cached.machine.l3BytesPerCycle;
  auto cachedCycles = [&](const Candidate &candidate) {
    return candidate.algorithm->estimate({workload.op, cached}, candidate.schedule).time.cycles();
  };
  return std::max(sparse.cycles / dense.cycles, cachedCycles(sparse) / cachedCycles(dense));
}

Error checkKnobs(const std::vector<Knob> &space, const Schedule &schedule) {
  for (const Knob &knob : space) {
    auto given = schedule.values.find(knob.name);
    if (given == schedule.values.end() && knob.isOptional)
      continue;
    if (given == schedule.values.end() || given->second < knob.values.front() ||
        given->second > knob.values.back())
      return fail(Fault::IllegalSchedule, "'{0}' needs {1} from {2} to {3}", schedule.str(),
                  knob.name, knob.values.front(), knob.values.back());
  }
  auto names = llvm::map_to_vector(space, [](const Knob &knob) { return StringRef(knob.name); });
  auto isKnown = [&](StringRef name) { return llvm::is_contained(names, name); };
  if (!llvm::all_of(llvm::make_first_range(schedule.values), isKnown))
    return fail(Fault::IllegalSchedule, "'{0}' has an unknown knob; the knobs are: {1}",
                schedule.str(), llvm::join(names, ", "));
  return Error::success();
}

std::string explain(Operation *op, const Schedule &sparse, double ratio) {
  BlockShape block = blockOf(sparse);
  return llvm::formatv(
      "{0}x{1} blocks at density {2:F2} are predicted to take {3:F2} of the dense time; "
      "sparse needs less than {4:F2}",
      block.rows, block.columns, densityOf(op, block), ratio, sparseMargin);
}

/// A smaller group gets less local memory too: 16 KiB for 32 work-items, which every driver has.
Target withDefaultLimits(Target target) {
  constexpr int64_t localBytesPerItem = 512;
  auto gpu = std::make_shared<GpuModel>(*target.gpu);
  gpu->mostItems = gpu->mostDefaultItems;
  gpu->mostLocalBytes = std::min(gpu->mostLocalBytes, localBytesPerItem * gpu->mostItems);
  target.gpu = gpu;
  return target;
}

} // namespace

bool isDisabled(StringRef algorithm, const Target &target) {
  return llvm::is_contained(target.disabledAlgorithms, algorithm.split('_').first);
}

SmallVector<const Algorithm *> algorithmsFor(Workload workload) {
  std::optional<Sparsity> sparsity = sparsityOf(workload.op);
  bool isForcedSparse = sparsity && sparsity->forced;
  SmallVector<const Algorithm *> algorithms;
  if (workload.target.device == Device::OpenClGpu)
    llvm::append_range(algorithms, gpu::algorithms());
  else
    llvm::append_range(algorithms, cpuAlgorithms());
  llvm::erase_if(algorithms, [&](const Algorithm *algorithm) {
    bool suitsWeight = algorithm->isSparse() ? sparsity.has_value() : !isForcedSparse;
    // A GPU's algorithms widen bytes as they load them.
    bool suitsOperands = workload.target.device == Device::OpenClGpu ||
                         algorithm->isForBytes() == multipliesBytes(workload.op);
    return !suitsWeight || !suitsOperands || isDisabled(algorithm->name(), workload.target) ||
           !algorithm->applies(workload);
  });
  return algorithms;
}

Expected<const Algorithm *> checkSchedule(Workload workload, const Schedule &schedule) {
  SmallVector<const Algorithm *> algorithms = algorithmsFor(workload);
  auto names = llvm::map_to_vector(algorithms, [](const Algorithm *a) { return a->name(); });
  auto *named = llvm::find(names, schedule.name);
  if (named == names.end())
    return fail(Fault::IllegalSchedule, "the algorithm '{0}' cannot compute {1}; these can: {2}",
                schedule.name, describe(workload.op), llvm::join(names, ", "));
  const Algorithm *algorithm = algorithms[named - names.begin()];
  if (Error error = checkKnobs(algorithm->knobs(workload), schedule))
    return error;
  if (algorithm->isSparse()) {
    BlockShape block = blockOf(schedule);
    if (!unwrap(sparsityOf(workload.op)).blocks.contains(block))
      return fail(Fault::IllegalSchedule, "{0}x{1} is not among this weight's blocks", block.rows,
                  block.columns);
  }
  if (Error error = algorithm->check(workload, schedule))
    return error;
  Estimate estimate = algorithm->estimate(workload, schedule);
  if (estimate.registers > workload.target.registers)
    return fail(Fault::IllegalSchedule, "'{0}' needs {1} vector registers, and the target has {2}",
                schedule.str(), estimate.registers, workload.target.registers);
  if (estimate.unrolled > mostUnrolled)
    return fail(Fault::IllegalSchedule, "'{0}' unrolls {1} operations, and the most is {2}",
                schedule.str(), estimate.unrolled, mostUnrolled);
  return algorithm;
}

Choice choose(Workload workload, const Schedule &schedule) {
  const Algorithm *algorithm = unwrap(checkSchedule(workload, schedule));
  return {keyOf(workload.op), algorithm->completed(workload, schedule), false, "",
          algorithm->preferences(workload, schedule)};
}

std::optional<Choice> chooseDefault(Workload workload) {
  if (auto gpu = workload.target.gpu; gpu && gpu->mostItems > gpu->mostDefaultItems)
    return chooseDefault({workload.op, withDefaultLimits(workload.target)});
  std::optional<Candidate> dense, sparse;
  for (const Algorithm *algorithm : algorithmsFor(workload)) {
    Schedule schedule = algorithm->defaultSchedule(workload);
    if (!llvm::expectedToOptional(checkSchedule(workload, schedule)))
      continue;
    double cycles = algorithm->estimate(workload, schedule).time.cycles();
    std::optional<Candidate> &best = algorithm->isSparse() ? sparse : dense;
    if (!best || cycles < best->cycles)
      best = {algorithm, schedule, cycles};
  }
  if (!dense && !sparse)
    return std::nullopt;
  if (!sparse)
    return choose(workload, dense->schedule);
  double ratio = dense ? ratioOf(workload, *sparse, *dense) : 0;
  Choice choice = choose(workload, (ratio < sparseMargin ? sparse : dense)->schedule);
  choice.reason = dense ? explain(workload.op, sparse->schedule, ratio) : "the block was asked for";
  return choice;
}

BlockShape blockOf(const Schedule &sparse) {
  auto block = fromSchedule<BlockKnobs<int64_t>>(sparse);
  return {block.rows, block.columns};
}

Schedule plainSchedule() { return {"plain", {}}; }

} // namespace tenon
