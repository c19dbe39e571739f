#include "compiler/WeightPool.h"

#include "ir/support/Invariant.h"

#include "llvm/Support/xxhash.h"

namespace tenon {

ArrayRef<char> WeightPool::bytesOf(ConstantOp constant) {
  ConstantView view = unwrap(viewConstant(constant));
  auto size = static_cast<size_t>(tenon::bytesOf(constant.getResult()).fixed());
  if (view.layout == Layout::plain(shapeOf(constant)))
    return {view.data, size};
  std::vector<char> &bytes = expanded_.emplace_back(size);
  view.copyTo(bytes.data());
  return bytes;
}

uint64_t WeightPool::offsetOf(ConstantOp constant) {
  auto [known, isNew] = offsets_.try_emplace(constant);
  if (!isNew)
    return known->second;
  ArrayRef<char> bytes = bytesOf(constant);
  uint64_t hash = llvm::xxh3_64bits(StringRef(bytes.data(), bytes.size()));
  for (auto [candidate, end] = spansByHash_.equal_range(hash); candidate != end; ++candidate) {
    if (spans_[candidate->second].bytes == bytes) {
      freeBlob(constant);
      return known->second = spans_[candidate->second].offset;
    }
  }
  uint64_t end = spans_.empty() ? 0 : spans_.back().offset + spans_.back().bytes.size();
  spansByHash_.emplace(hash, spans_.size());
  spans_.push_back({llvm::alignTo(end, 64), bytes});
  return known->second = spans_.back().offset;
}

} // namespace tenon
