// The weights of a module, in the order of their first use. Equal ones are stored once, which is
// how variants share them.
#pragma once

#include "compiler/codegen/ModuleFile.h"
#include "ir/weights/Constants.h"

#include <deque>

namespace tenon {

class WeightPool {
public:
  /// Bytes into the weights. The constant must outlive the pool, and may lose its blob if another
  /// holds the same bytes.
  uint64_t offsetOf(ConstantOp constant);

  ArrayRef<WeightSpan> spans() const { return spans_; }

private:
  ArrayRef<char> bytesOf(ConstantOp constant);

  std::vector<WeightSpan> spans_;
  llvm::DenseMap<Operation *, uint64_t> offsets_;
  std::multimap<uint64_t, size_t> spansByHash_;
  std::deque<std::vector<char>> expanded_;
};

} // namespace tenon
