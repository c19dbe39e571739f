#include "schedules/emit/Interleave.h"

namespace tenon {

void interleave(const Emitter &emitter, int64_t count, function_ref<void(int64_t)> emitChain) {
  Block *block = emitter.builder.getInsertionBlock();
  Block::iterator end = emitter.builder.getInsertionPoint();
  std::vector<SmallVector<Operation *>> turns;
  bool isPure = true;
  for (int64_t chain = 0; chain < count; ++chain) {
    Operation *earlier = end == block->begin() ? nullptr : &*std::prev(end);
    emitChain(chain);
    Block::iterator begin = earlier ? std::next(earlier->getIterator()) : block->begin();
    for (auto [turn, op] : llvm::enumerate(llvm::make_range(begin, end))) {
      turns.resize(std::max(turns.size(), turn + 1));
      turns[turn].push_back(&op);
      isPure &= mlir::isMemoryEffectFree(&op);
    }
  }
  if (isPure)
    for (ArrayRef<Operation *> turn : turns)
      for (Operation *op : turn)
        op->moveBefore(block, end);
}

} // namespace tenon
