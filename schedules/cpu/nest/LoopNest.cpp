// Any `tenon.compute` with a reduction, in register tiles.
//
//   scan the inputs for NaNs                               if `scan`
//   for each tile of the axes that all inputs have:        tasks share these three loops
//     for each band of the longest inner axis:             what the band reads stays in L2
//       for each tile of the kept input's other axes:
//         for each section of the longest reduction axis:  what the panel holds stays in L1
//           copy the kept input's panel into scratch       if `staging`, and then scan it here
//           for each tile of the remaining axes, in the band:
//             reduce in registers                          nest/TileEmitter.h
//             save the tile, or in the last section finish and store it
#include "schedules/cpu/Algorithms.h"
#include "schedules/cpu/Tasks.h"
#include "schedules/cpu/nest/NanScan.h"
#include "schedules/cpu/nest/NestDefault.h"
#include "schedules/cpu/nest/PartialResults.h"
#include "schedules/cpu/nest/Staging.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace tenon {
namespace {

/// A 1 of `type` that LLVM does not know to be 1.
Expr opaqueOne(const Emitter &emitter, Type type) {
  using namespace mlir::LLVM;
  OpBuilder &builder = emitter.builder;
  Value slot = AllocaOp::create(builder, emitter.location,
                                LLVMPointerType::get(builder.getContext()), type, emitter.value(1));
  StoreOp::create(builder, emitter.location, Expr::constant(builder, emitter.location, type, 1),
                  slot);
  auto load = LoadOp::create(builder, emitter.location, type, slot);
  load.setVolatile_(true);
  return emitter.expr(load);
}

class NestEmitter {
public:
  NestEmitter(Kernel &kernel, const NestPlan &plan)
      : kernel_(kernel), plan_(plan), tiling_(plan.tiling), staging_(kernel, plan) {}

  void emit() {
    if (plan_.knobs.fma)
      one_ = opaqueOne(kernel_, termOf(cast<ComputeOp>(kernel_.op)).getType());
    if (plan_.knobs.scan)
      scan_.emplace(kernel_, plan_);
    if (plan_.sections() != 1)
      partials_.emplace(kernel_, plan_);
    auto axes = llvm::to_vector_of<int64_t>(llvm::concat<const int64_t>(plan_.batch, plan_.outer));
    forEachInTask(kernel_, plan_.knobs.tasks, plan_.grid(), [&](Point place) {
      Index band = place[plan_.batch.size()];
      place.erase(place.begin() + plan_.batch.size());
      auto own = llvm::map_to_vector<4>(place, [](const Index &it) { return Range(it, it + 1); });
      forEachTile(kernel_, tiling_, axes, own, Box::of(tiling_.computation),
                  [&](const Box &panel) { emitBand(panel, band); });
    });
  }

private:
  using Store = function_ref<void(const TileRows &)>;

  void emitBand(const Box &panel, const Index &band) const {
    if (!partials_)
      return emitSection(panel, band, nullptr);
    kernel_.loop(plan_.sections(), [&](const Index &number) {
      Box section = sectionOf(panel, number);
      emitSection(section, band, [&](const TileRows &own) {
        TileRows rows = partials_->resume(section, own);
        kernel_.ifInside(
            number, plan_.sections() - 1, [&] { partials_->save(section, rows); },
            [&] { finishRows(kernel_, rows); });
      });
    });
  }

  Box sectionOf(Box box, const Index &number) const {
    int64_t axis = plan_.sectionAxis;
    Extent depth = plan_.depth();
    box.start[axis] = number * depth;
    Index size = kernel_.min(box.size[axis] - box.start[axis], depth);
    box.size[axis] = size.terms.empty() ? size : Index::of(kernel_.value(size), 0, depth);
    return box;
  }

  void emitSection(const Box &section, const Index &band, Store store) const {
    SmallVector<Buffer, 4> inputs = staging_.inputsFor(section);
    Index mayHaveNans = scan_ ? scan_->mayHaveNans(inputs, section) : 0;
    auto ranges = llvm::map_to_vector<4>(plan_.inner, [&](int64_t axis) {
      Extent trips = tiling_.tripsAlong(axis);
      bool isCut = axis == plan_.bandAxis && plan_.bands() != 1;
      return isCut ? kernel_.share(band, plan_.bands(), trips) : Range(trips);
    });
    TermArithmetic fastest{.assumesNumbers = scan_.has_value(), .one = one_};
    Tiling compact = tiling_;
    compact.unroll = 1;
    forEachTile(kernel_, tiling_, plan_.inner, ranges, section, [&](const Box &tile) {
      kernel_.ifInside(
          mayHaveNans, 1, [&] { emitTile(kernel_, tiling_, inputs, tile, fastest, store); },
          [&] { emitTile(kernel_, compact, inputs, tile, {}, store); });
    });
  }

  Kernel &kernel_;
  const NestPlan &plan_;
  const Tiling &tiling_;
  Staging staging_;
  std::optional<NanScan> scan_;
  std::optional<PartialResults> partials_;
  std::optional<Expr> one_;
};

class LoopNest : public TypedAlgorithm<NestKnobs, Kernel> {
  StringRef name() const override { return "nest"; }
  bool applies(Workload workload) const override { return Tiling::applies(workload.op); }
  Space space(Workload workload) const override { return nestSpace(NestModel(workload)); }
  Knobs defaultKnobs(Workload workload) const override { return defaultNest(NestModel(workload)); }

  Error check(Workload workload, const Knobs &knobs) const override {
    if (std::optional<StringRef> fault = faultOf(NestModel(workload), knobs))
      return fail(Fault::IllegalSchedule, "'{0}' {1}", toSchedule(name(), knobs).str(), *fault);
    return Error::success();
  }

  Estimate estimate(Workload workload, const Knobs &knobs) const override {
    return NestModel(workload).estimate(knobs);
  }

  LayoutPreferences preferences(Workload workload, const Knobs &) const override {
    return {Layout::plain(shapeOf(workload.op->getResult(0)))};
  }

  void fillOptional(Workload, Knobs &knobs) const override {
    if (knobs.depth == unsetKnob)
      knobs.depth = 0;
  }

  void generate(Kernel &kernel, const Knobs &knobs) const override {
    auto op = cast<ComputeOp>(kernel.op);
    Computation computation = Computation::of(op);
    NestPlan plan(tilingOf(op, computation, knobs, kernel.target), knobs);
    NestEmitter(kernel, plan).emit();
  }
};

} // namespace

const CpuAlgorithm &loopNest() {
  static const LoopNest algorithm;
  return algorithm;
}

} // namespace tenon
