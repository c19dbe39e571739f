#include "ir/Stages.h"

#include "ir/ControlFlow.h"
#include "ir/State.h"

namespace tenon {

Stages::Stages(FuncOp function) {
  size_t carried = 0;
  if (Operation *caller = callerOf(function)) {
    Stages outer(caller->getParentOfType<FuncOp>());
    int64_t callStage = outer.at(caller);
    for (auto [symbol, stage] : outer.stages_)
      if (stage <= callStage)
        stages_[symbol] = 0;
    if (auto loop = dyn_cast<LoopOp>(caller)) {
      carried = loop.getInitial().size();
      define(loop.getCounter(), 1);
    }
  }
  for (Value argument : function.getArguments().drop_front(carried))
    define(shapeOf(argument), 0);
  for (Value argument : function.getArguments().take_front(carried))
    define(shapeOf(argument), 1);

  for (Operation &op : function.front()) {
    int64_t next = std::ssize(starters_) + 2;
    bool starts = false;
    if (auto size = dyn_cast<SizeOp>(op))
      starts = define(size.getSymbol(), next);
    else if (isCall(&op))
      for (Value result : op.getResults())
        starts |= define(shapeOf(result), next);
    if (starts)
      starters_.push_back(&op);
  }
}

bool Stages::define(ArrayRef<Extent> extents, int64_t stage) {
  size_t before = stages_.size();
  for (Extent extent : extents)
    if (extent.symbol())
      stages_.try_emplace(extent.formula(), stage);
  return stages_.size() > before;
}

int64_t Stages::of(ArrayRef<Extent> extents) const {
  SmallVector<Extent> symbols;
  for (Extent extent : extents)
    extent.collectSymbols(symbols);
  int64_t stage = 0;
  for (Extent symbol : symbols)
    stage = std::max(stage, stages_.lookup(symbol.formula()));
  return stage;
}

int64_t Stages::at(Operation *op) const {
  return 1 + llvm::count_if(starters_,
                            [&](Operation *starter) { return starter->isBeforeInBlock(op); });
}

bool Stages::hasOwnArena(Value value) const {
  Operation *op = value.getDefiningOp();
  return isCall(op) && (isCarried(value) || of(shapeOf(value)) > at(op)) &&
         !isStateFromBranch(value);
}

} // namespace tenon
