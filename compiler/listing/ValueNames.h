// Short text for the pointers and indices in a generated kernel.
#pragma once

#include "ir/Ops.h"

namespace tenon {

class Kernel;

class ValueNames {
public:
  /// Names the arguments of the kernel's function, whose body is `entry`.
  ValueNames(const Kernel &kernel, Block &entry);

  /// Names the counter of a loop inside `depth` others, and returns that name.
  std::string nameCounter(Value counter, size_t depth);

  /// The tensor or the scratch that `pointer` points into; empty for the kernel's own variables.
  std::string bufferOf(Value pointer) const;

  /// A formula of the task, the sizes and the loops' counters, or "..." if that would be long.
  std::string formulaOf(Value index) const;

private:
  std::string formulaOf(Value index, int depth) const;

  llvm::DenseMap<Value, std::string> names_;
};

} // namespace tenon
