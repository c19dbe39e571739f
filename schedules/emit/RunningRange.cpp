#include "schedules/emit/RunningRange.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace tenon {
namespace {

/// A variable that holds a native vector of floats.
Buffer variable(const Emitter &emitter) {
  Type f32 = emitter.builder.getF32Type();
  Value memory = mlir::LLVM::AllocaOp::create(
      emitter.builder, emitter.location, mlir::LLVM::LLVMPointerType::get(f32.getContext()),
      emitter.vectorOf(f32, emitter.target.lanes), emitter.value(1));
  return {emitter, memory, f32, Layout::plain({emitter.target.lanes})};
}

} // namespace

RunningRange::RunningRange(const Emitter &emitter, Buffer rows, Value task)
    : emitter_(emitter), rows_(std::move(rows)), task_(task),
      whole_{0, emitter.target.lanes, emitter.target.lanes},
      bounds_{variable(emitter), variable(emitter)} {
  for (const Buffer &bound : bounds_)
    bound.store(emitter.floats(0), {0}, whole_);
}

void RunningRange::widen(Expr values) const {
  int64_t count = widthOf(values);
  for (int64_t first = 0; first < count; first += whole_.width) {
    auto lanes = llvm::map_to_vector(llvm::seq(first, first + whole_.width),
                                     [&](int64_t lane) { return lane % count; });
    Expr x =
        count == 1 ? emitter_.splat(values, whole_.width) : emitter_.shuffle(values, values, lanes);
    for (auto [side, bound] : llvm::zip(rangeSides, bounds_))
      bound.store(widenBound(side, bound.load({0}, whole_), x), {0}, whole_);
  }
}

void RunningRange::finish(Extent tasks) const {
  Index task = Index::of(task_, 0, mostTasks() - 1);
  for (auto [column, side, bound] : llvm::enumerate(rangeSides, bounds_))
    rows_.store(emitter_.lane(emitter_.acrossLanes(side, bound.load({0}, whole_)), 0),
                {task, static_cast<int64_t>(column)});
  emitter_.ifInside(task, 1, [&] {
    emitter_.loop({tasks, mostTasks()}, [&](const Index &row) {
      rows_.store(emitter_.floats(0), {row, 0}, {1, 2, whole_.width});
    });
  });
}

Expr widenBound(Combiner side, Expr bound, Expr x) {
  return select(side == Combiner::Min ? x < bound : x > bound, x, bound);
}

} // namespace tenon
